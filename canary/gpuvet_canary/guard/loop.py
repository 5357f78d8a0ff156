"""Watching the engine, checking it when a check is due, and publishing the verdict."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import NoReturn

from gpuvet.engines.redact import Redactor
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.guard import GuardVerdict, exam_of
from gpuvet.records.order import Deadlines
from gpuvet.records.result import Cost
from gpuvet_canary.guard.checks import Check
from gpuvet_canary.guard.identity import Observation
from gpuvet_canary.guard.metrics import Metrics
from gpuvet_canary.guard.observer import Observer
from gpuvet_canary.guard.settings import GuardSettings
from gpuvet_canary.guard.state import (
    CheckResult,
    State,
    Suite,
    begun,
    checked,
    is_due,
    observed,
    resumed,
    scored,
)
from gpuvet_canary.guard.store import Store
from gpuvet_canary.safe_log import SafeLog, Sink

_PEEK_SECONDS = 0.25
_LOOK_SECONDS = 5
_REPLIES_TO_A_LATER_CHECK = 3


class Guard:
    """One thread runs it, so one check is under way at most. Any thread may read `verdict` and `metrics`."""

    def __init__(
        self,
        settings: GuardSettings,
        redactor: Redactor,
        log: Sink,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._clock = clock
        self._settings = settings
        self._log = SafeLog(redactor, log, None).progress
        self._quiet = SafeLog(redactor, lambda _: None, None)
        self._observer = Observer(settings)
        self._store = Store(settings, self._log)
        self._own = {"audit": settings.audit, "exam": exam_of(settings.spec)}
        self._state = State()
        self._last_run: defaultdict[int, dict[str, int]] = defaultdict(dict)
        self._drift: float | None = None
        self._looked = self._peeked = -inf
        self.metrics = Metrics(audit=settings.audit)

    @property
    def verdict(self) -> GuardVerdict:
        return self._state.memory.said.model_copy(update=self._own)

    def run(self) -> NoReturn:
        self.resume()
        while True:
            if not is_due(self._state, self._clock()):
                time.sleep(_PEEK_SECONDS)
            self.step()

    def resume(self) -> None:
        self._become(resumed(self._store.load(), self._observer.look(), self._settings.interval))

    def step(self) -> None:
        """Sees whether the engine is still the same, and then runs the check that is due, if any."""
        if self._clock() - self._looked >= _LOOK_SECONDS:
            self._look()
        else:
            self._peek()
        if is_due(self._state, self._clock()):
            self._check()

    def _check(self) -> None:
        before, start = self._state, self._clock()
        limit = before.patience * _REPLIES_TO_A_LATER_CHECK if before.has_passed else Deadlines().probes

        def watch() -> None:
            if self._clock() - start > limit:
                raise Undecided(Cause.TIMEOUT, f"the probes did not end within {limit:g} s")
            if self._clock() - self._peeked >= _PEEK_SECONDS and not self._is_still_up():
                raise Undecided(Cause.ENGINE_DIED, "the engine stopped")

        check = Check(self._settings, self._quiet, watch, before.patience)
        if (outcome := self._examine(check)) is None:
            return
        outcome = replace(outcome, seconds=self._clock() - start)
        if before.has_passed or outcome.said.verdict != "pending":
            suite: Suite = "light" if before.has_passed else self._state.memory.suite or "whole"
            cost = outcome.said.cost or Cost()
            self.metrics.count(suite, outcome.said.verdict, outcome.seconds, cost, self._drift)
        self._become(scored(self._state, outcome))
        self._look()
        if self._state.run == before.run:
            self._become(checked(self._state, outcome, self._clock(), self._settings.interval))
            self._mention(before, outcome)

    def _examine(self, check: Check) -> CheckResult | None:
        """None where the engine stopped before anything was asked of it."""
        state = self._state
        if outcome := check.connect(state):
            return outcome
        if state.has_passed:
            assert check.session
            last_run = self._last_run[state.turn % check.session.ranks]
            outcome = check.later(state, last_run)
            last_run |= dict.fromkeys(check.session.findings, state.turn)
            self._drift = self._drift if check.session.drift is None else check.session.drift
            return outcome
        seen = self._look()
        if seen is None or self._state.run != state.run:
            return None
        self._become(begun(self._state, seen, audit=self._settings.audit))
        return check.first_verdict(self._state)

    def _is_still_up(self) -> bool:
        """It changes no state, since what the stop means depends on the request that it cut short."""
        seen, self._peeked = self._observer.peek(), self._clock()
        return observed(self._state, seen).run == self._state.run

    def _peek(self) -> None:
        self._become(observed(self._state, self._observer.peek()))

    def _look(self) -> Observation | None:
        seen, self._looked = self._observer.look(), self._clock()
        self._become(observed(self._state, seen))
        return seen

    def _become(self, state: State) -> None:
        old, said = self._state, state.memory.said
        # Saved first, so that a guard that is killed has never said more than its successor knows.
        self._store.save(state.memory)
        self.metrics.show(state)
        self._state = state
        if state.run != old.run:
            self._last_run.clear()
            self._drift = None
        if said != old.memory.said:
            self._log(said.log_line())

    def _mention(self, before: State, outcome: CheckResult) -> None:
        """What a later check found that has not changed the verdict."""
        if self._state.strikes > before.strikes:
            probe = outcome.said.probes[-1]
            self._log(f"asking again: in {probe.name}, the engine {probe.detail}")
        elif before.has_passed and self._state.errors == 1 and not before.errors:
            self._log(f"the pass stands: {outcome.said.reason}")
