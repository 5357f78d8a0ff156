"""Starts every thread of gpuvet, so that none dies in silence and none delays the program's exit."""

import logging
import os
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from gpuvet.base.errors import GpuvetError
from gpuvet.base.text import printable

_Value = TypeVar("_Value")

_log = logging.getLogger(__name__)
_COULD_NOT_TELL = 3
_ending = threading.Lock()


def start_thread(name: str, work: Callable[[], _Value]) -> Future[_Value]:
    """For work that the program cannot do without. If it raises, the process logs one line and exits with 3.

    A program that went on would look healthy, and decide from facts that nothing keeps current.
    """
    outcome: Future[_Value] = Future()

    def guarded() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            _end_process(name, error)

    threading.Thread(target=guarded, name=name, daemon=True).start()
    return outcome


def in_background(work: Callable[[], _Value]) -> Future[_Value]:
    """For work whose caller asks for the outcome, and so gets the error and can still clean up."""
    outcome: Future[_Value] = Future()

    def settle() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    start_thread("background", settle)
    return outcome


def _end_process(name: str, error: BaseException) -> None:
    # One fault often kills several threads, and the first speaks for them all.
    with _ending:
        try:
            _log.critical(
                "gpuvet: internal error: the thread '%s' died of %s",
                name,
                printable(_described(error)),
                exc_info=error if os.environ.get("GPUVET_DEBUG") else None,
            )
        finally:
            # Once the main thread has ended, the program has its answer, and the exit code is part of it.
            if threading.main_thread().is_alive():
                os._exit(_COULD_NOT_TELL)


def _described(error: BaseException) -> str:
    """Only gpuvet's own messages are shown. A library's may quote a header or a file with a token in it."""
    places = [f"{f.f_globals.get('__name__')}:{line}" for f, line in traceback.walk_tb(error.__traceback__)]
    ours = [place for place in places if place.startswith("gpuvet")]
    detail = f": {error}" if isinstance(error, GpuvetError) else " (GPUVET_DEBUG=1 shows its message)"
    return f"{type(error).__name__} at {ours[-1]}{detail}"
