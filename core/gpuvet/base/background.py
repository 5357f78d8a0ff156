"""Work on a thread that never delays the program's exit, as one of an executor would."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

_Value = TypeVar("_Value")


def in_background(work: Callable[[], _Value]) -> Future[_Value]:
    outcome: Future[_Value] = Future()

    def settle() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=settle, daemon=True).start()
    return outcome
