"""Charging time to the phases of a run, each of which has its own deadline."""

import time
from collections.abc import Callable
from typing import Literal

from gpuvet.records.order import Deadlines

Phase = Literal["download", "load", "probes"]


class Clock:
    """A phase may be entered more than once: vLLM starts up, downloads, and then goes on loading."""

    def __init__(self, deadlines: Deadlines, now: Callable[[], float] = time.monotonic) -> None:
        self._deadlines = deadlines
        self._now = now
        self._spent: dict[Phase, float] = {}
        self._phase: Phase | None = None
        self._since = now()

    def enter(self, phase: Phase | None) -> None:
        now = self._now()
        if self._phase:
            self._spent[self._phase] = self.spent(self._phase, now)
        self._phase, self._since = phase, now

    def spent(self, phase: Phase, now: float | None = None) -> float:
        running = (now or self._now()) - self._since if phase == self._phase else 0
        return self._spent.get(phase, 0) + running

    def limit(self, phase: Phase) -> float:
        return float(getattr(self._deadlines, phase))

    def is_overdue(self, phase: Phase) -> bool:
        return self.spent(phase) > self.limit(phase)

    def seconds(self) -> dict[str, float]:
        self.enter(self._phase)
        return {phase: round(spent, 1) for phase, spent in self._spent.items()}
