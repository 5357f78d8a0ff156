"""A work queue of names. A name is queued at most once, and never held by two workers."""

import heapq
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable

_LONGEST_WAIT = 86400.0
"""Waking early is harmless, and a wait of centuries overflows."""


class WorkQueue:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._ready: OrderedDict[str, None] = OrderedDict()
        self._held: dict[str, bool] = {}
        """Whether each name that a worker holds was added again meanwhile."""
        self._timers: list[tuple[float, str]] = []
        self._due: dict[str, float] = {}
        self._closed = False

    def __len__(self) -> int:
        return len(self._ready) + len(self._held)

    def add(self, name: str) -> None:
        """News about one node goes ahead of a sweep over the fleet."""
        with self._changed:
            self._add(name)
            if name in self._ready:
                self._ready.move_to_end(name, last=False)

    def add_all(self, names: Iterable[str]) -> None:
        with self._changed:
            for name in names:
                self._add(name)

    def add_after(self, name: str, seconds: float) -> None:
        due = time.monotonic() + min(seconds, _LONGEST_WAIT)
        with self._changed:
            if due < self._due.get(name, float("inf")):
                self._due[name] = due
                heapq.heappush(self._timers, (due, name))
                self._changed.notify()

    def take(self) -> str | None:
        """Wait for a name, which must be handed back with `done`. None once the queue is closed."""
        with self._changed:
            while not self._closed:
                self._fire_timers()
                if self._ready:
                    name, _ = self._ready.popitem(last=False)
                    self._held[name] = False
                    return name
                self._changed.wait(self._timers[0][0] - time.monotonic() if self._timers else None)
        return None

    def done(self, name: str) -> None:
        with self._changed:
            # Most often the news is our own write, which need not go ahead of the nodes still waiting.
            if self._held.pop(name):
                self._add(name)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _add(self, name: str) -> None:
        if name in self._held:
            self._held[name] = True
        elif name not in self._ready:
            self._ready[name] = None
            self._changed.notify()

    def _fire_timers(self) -> None:
        while self._timers and self._timers[0][0] <= time.monotonic():
            due, name = heapq.heappop(self._timers)
            if self._due.get(name) == due:
                del self._due[name]
                self._add(name)
