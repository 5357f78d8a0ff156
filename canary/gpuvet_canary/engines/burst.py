"""Making requests reach a server in order, and all but at once.

Opening 32 connections takes as long as a GPU takes for many decode steps, so the first requests would end
before the last had begun. Each request therefore connects and sends its headers, and holds its body back
until all have done so.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

_PATIENCE_SECONDS = 1
"""A server may accept only a few connections at a time, and wait for their bodies."""

Release = Callable[[bytes], Iterator[bytes]]
"""Gives a body back when it is due."""


@dataclass(frozen=True)
class HeldBody:
    """Since it has a length, it is sent with a Content-Length and not in chunks."""

    content: bytes
    release: Release

    def __len__(self) -> int:
        return len(self.content)

    def __iter__(self) -> Iterator[bytes]:
        return self.release(self.content)


def releases(count: int) -> list[Release]:
    """One for each request of a burst, to be used once."""
    connected = threading.Barrier(count, timeout=_PATIENCE_SECONDS)
    sent = [threading.Event() for _ in range(count)]

    def take(place: int, content: bytes) -> Iterator[bytes]:
        with suppress(threading.BrokenBarrierError):
            connected.wait()
            if place:
                sent[place - 1].wait(_PATIENCE_SECONDS)
        yield content
        sent[place].set()

    return [partial(take, place) for place in range(count)]
