"""Stands in for `sgl_kernel`, which is built for CUDA. SGLang imports its names, and calls none on a CPU."""

from collections.abc import Callable
from typing import NoReturn


def __getattr__(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)

    def missing(*_args: object, **_options: object) -> NoReturn:
        raise NotImplementedError(f"the lab has no sgl_kernel.{name}")

    return missing
