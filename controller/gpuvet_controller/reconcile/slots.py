"""The fleet's cap on canaries that hold a GPU at one time."""

import itertools
import threading
from collections.abc import Callable


class Slots:
    def __init__(self, limit: int, wake: Callable[[str], None], urgent_limit: int = 0) -> None:
        self._limit, self._urgent_limit, self._wake = limit, max(limit, urgent_limit), wake
        self._lock = threading.Lock()
        self._holders: set[str] = set()
        self._urgent: dict[str, None] = {}
        self._ordinary: dict[str, None] = {}

    @property
    def held(self) -> int:
        return len(self._holders)

    @property
    def waiting(self) -> int:
        return len(self._urgent) + len(self._ordinary)

    def acquire(self, node: str, urgent: bool = False) -> bool:
        """Take a slot for a new canary, or join the line and be woken when one is free."""
        line, other = (self._urgent, self._ordinary) if urgent else (self._ordinary, self._urgent)
        with self._lock:
            had_one = node in self._holders
            self._holders.discard(node)
            other.pop(node, None)
            if len(self._holders) < (self._urgent_limit if urgent else self._limit - len(self._urgent)):
                line.pop(node, None)
                self._holders.add(node)
                return True
            line[node] = None
        if had_one:
            self._wake_the_next()
        return False

    def settle(self, node: str, holds: bool) -> None:
        """Record whether a node that wants no slot for a new canary has one on a GPU."""
        with self._lock:
            was_involved = node in self._holders or node in self._urgent or node in self._ordinary
            self._urgent.pop(node, None)
            self._ordinary.pop(node, None)
            (self._holders.add if holds else self._holders.discard)(node)
        if was_involved:
            self._wake_the_next()

    def _wake_the_next(self) -> None:
        with self._lock:
            taken = len(self._holders)
            next_in_line = [
                *itertools.islice(self._urgent, max(self._urgent_limit - taken, 0)),
                *itertools.islice(self._ordinary, max(self._limit - taken - len(self._urgent), 0)),
            ]
        for waiter in next_in_line:
            self._wake(waiter)
