"""Watching the engine, checking it when a check is due, and publishing the verdict."""

import time
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import NoReturn

from gpuvet.engines.redact import Redactor
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.guard import GuardVerdict, exam_of
from gpuvet.records.order import Deadlines
from gpuvet_canary.guard.examiner import Examiner
from gpuvet_canary.guard.identity import Sighting
from gpuvet_canary.guard.later import LaterChecks
from gpuvet_canary.guard.lookout import Lookout
from gpuvet_canary.guard.metrics import Metrics
from gpuvet_canary.guard.settings import Settings
from gpuvet_canary.guard.state import Outcome, State, Suite, begun, checked, is_due, resumed, scored, sighted
from gpuvet_canary.guard.store import Store
from gpuvet_canary.narrator import Narrator, Sink

_GLANCE_SECONDS = 0.25
_LOOK_SECONDS = 5
_REPLIES_TO_A_LATER_CHECK = 3


class Guard:
    """One thread runs it, so one check is under way at most. Any thread may read `verdict` and `metrics`."""

    def __init__(
        self, settings: Settings, redactor: Redactor, log: Sink, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._clock = clock
        self._settings = settings
        self._log = Narrator(redactor, log, None).progress
        self._quiet = Narrator(redactor, lambda _: None, None)
        self._lookout = Lookout(settings)
        self._store = Store(settings, self._log)
        self._own = {"audit": settings.audit, "exam": exam_of(settings.spec)}
        self._state = State()
        self._later = LaterChecks()
        self._looked = self._glanced = -inf
        self.metrics = Metrics(audit=settings.audit)

    @property
    def verdict(self) -> GuardVerdict:
        return self._state.memory.said.model_copy(update=self._own)

    def run(self) -> NoReturn:
        self.resume()
        while True:
            if not is_due(self._state, self._clock()):
                time.sleep(_GLANCE_SECONDS)
            self.step()

    def resume(self) -> None:
        self._become(resumed(self._store.load(), self._lookout.look(), self._settings.interval))

    def step(self) -> None:
        """Sees whether the engine is still the same, and then runs the check that is due, if any."""
        if self._clock() - self._looked >= _LOOK_SECONDS:
            self._look()
        else:
            self._glance()
        if is_due(self._state, self._clock()):
            self._check()

    def _check(self) -> None:
        before, start = self._state, self._clock()
        limit = before.patience * _REPLIES_TO_A_LATER_CHECK if before.has_passed else Deadlines().probes

        def watch() -> None:
            if self._clock() - start > limit:
                raise Undecided(Cause.TIMEOUT, f"the probes did not end within {limit:g} s")
            if self._clock() - self._glanced >= _GLANCE_SECONDS and not self._is_still_up():
                raise Undecided(Cause.ENGINE_DIED, "the engine stopped")

        examiner = Examiner(self._settings, self._quiet, watch, before.patience)
        if (outcome := self._examine(examiner)) is None:
            return
        outcome = replace(outcome, seconds=self._clock() - start)
        if before.has_passed or outcome.said.verdict != "pending":
            suite: Suite = "light" if before.has_passed else self._state.memory.suite or "whole"
            self.metrics.count(suite, outcome.said.verdict, outcome.seconds, examiner.cost, self._later.drift)
        self._become(scored(self._state, outcome))
        self._look()
        if self._state.run == before.run:
            self._become(checked(self._state, outcome, self._clock(), self._settings.interval))
            self._mention(before, outcome)

    def _examine(self, examiner: Examiner) -> Outcome | None:
        """None where the engine stopped before anything was asked of it."""
        state = self._state
        if outcome := examiner.greet(uncached=state.has_passed):
            return outcome
        if state.has_passed:
            return examiner.later(state, self._later)
        seen = self._look()
        if seen is None or self._state.run != state.run:
            return None
        self._become(begun(self._state, seen, audit=self._settings.audit))
        return examiner.first_verdict(self._state)

    def _is_still_up(self) -> bool:
        """It changes no state, since what the stop means depends on the request that it cut short."""
        seen, self._glanced = self._lookout.glance(), self._clock()
        return sighted(self._state, seen).run == self._state.run

    def _glance(self) -> None:
        self._become(sighted(self._state, self._lookout.glance()))

    def _look(self) -> Sighting | None:
        seen, self._looked = self._lookout.look(), self._clock()
        self._become(sighted(self._state, seen))
        return seen

    def _become(self, state: State) -> None:
        old, said = self._state, state.memory.said
        # Saved first, so that a guard that is killed has never said more than its successor knows.
        self._store.save(state.memory)
        self.metrics.show(state)
        self._state = state
        if state.run != old.run:
            self._later = LaterChecks()
        if said != old.memory.said:
            self._log(said.log_line())

    def _mention(self, before: State, outcome: Outcome) -> None:
        """What a later check found that has not changed the verdict."""
        if self._state.strikes > before.strikes:
            probe = outcome.said.probes[-1]
            self._log(f"asking again: in {probe.name}, the engine {probe.detail}")
        elif before.has_passed and self._state.errors == 1 and not before.errors:
            self._log(f"the pass stands: {outcome.said.reason}")
