"""The guard's decisions. Each function takes a state, a fact and perhaps the time, and returns a state.

A pass ends in two ways only: the engine stops, or it gives three bad answers running. A failure ends in one.
"""

from dataclasses import dataclass, replace
from enum import StrEnum
from math import inf
from typing import Literal

from gpuvet.base.schema import Model
from gpuvet.records.causes import Cause
from gpuvet.records.guard import GuardVerdict
from gpuvet_canary.guard.identity import Identity, Observation
from gpuvet_canary.probes.learned import Learned

STRIKES = 3

Suite = Literal["whole", "light"]

_MOST_RETRY_SECONDS = 30
_MOST_DOUBLINGS = 3
_MOST_REFUSED_BATCHES = 2
_PATIENCE_SECONDS = 60
_LATER_PATIENCE_SECONDS = 10

_BAD_ANSWERS = (Cause.GIBBERISH, Cause.NOT_A_NUMBER, Cause.WRONG_ANSWER)

_NOT_UP = GuardVerdict(verdict="pending", reason="the engine is not up", cause=Cause.UNREACHABLE)
_TESTING = GuardVerdict(verdict="pending", reason="the engine is being tested", cause=Cause.TESTING)


class Scoring(StrEnum):
    """Scoring a prompt takes GPU memory outside the engine's budget, and can kill it."""

    SAFE = "safe"
    STUMBLED = "stumbled"
    """A request to score ended in an error, which may have been chance."""
    SUSPECT = "suspect"
    """It did so again, or in the way of a dying engine. The next try scores nothing."""
    FATAL = "fatal"
    """The engine then stopped. Its successor is never scored."""
    SPARED = "spared"
    """That successor has been tried to the end."""

    @property
    def objection(self) -> str | None:
        if self in (Scoring.SAFE, Scoring.STUMBLED):
            return None
        what = "died or broke off" if self is Scoring.SUSPECT else "died"
        return f"the engine {what} while being scored, so this try scored nothing"


_AFTER_A_STOP = {Scoring.SAFE: Scoring.SAFE, Scoring.SPARED: Scoring.SAFE}
_AFTER_A_FULL_TRY = {Scoring.FATAL: Scoring.SPARED, Scoring.SPARED: Scoring.SPARED}


class Memory(Model):
    """What outlives the guard's process."""

    engine: Identity | None = None
    said: GuardVerdict = _NOT_UP
    suite: Suite | None = None
    """The one that gives this engine its first verdict. None until it is known whether it has traffic."""
    scoring: Scoring = Scoring.SAFE
    learned: Learned = Learned()


@dataclass(frozen=True)
class CheckResult:
    """What one check found."""

    said: GuardVerdict
    """`pending` where the engine turned out not to be up."""
    seconds: float = 0
    ran_to_the_end: bool = True
    broke_scoring: bool = False
    was_busy: bool = False
    refused_a_batch: bool = False
    learned: Learned | None = None


@dataclass(frozen=True)
class State:
    memory: Memory = Memory()  # noqa: RUF009 (frozen)
    due: float = -inf
    """When the next check starts."""
    run: int = 0
    """Counts the engine's stops, so that what one run answered is not held against the next."""
    strikes: int = 0
    suspect: str | None = None
    """The probe that gave the bad answers."""
    errors: int = 0
    timeouts: int = 0
    turn: int = 0
    refused_batches: int = 0

    @property
    def has_passed(self) -> bool:
        return self.memory.said.verdict == "pass"

    @property
    def takes_batches(self) -> bool:
        """A server that limits its concurrent requests would otherwise never be judged."""
        return self.refused_batches < _MOST_REFUSED_BATCHES

    @property
    def patience(self) -> float:
        """Seconds to wait for a reply. It grows, or an engine with a long queue would never be heard."""
        return self.least_patience * (1 << min(self.timeouts, _MOST_DOUBLINGS))

    @property
    def least_patience(self) -> float:
        return _LATER_PATIENCE_SECONDS if self.has_passed else _PATIENCE_SECONDS


def resumed(memory: Memory | None, seen: Observation | None, interval: float) -> State:
    """The state of a guard that has just started. A verdict is taken over only for the very same engine."""
    if memory is None or seen is None:
        return observed(State(memory or Memory()), seen)
    likeness = memory.engine.compare(seen.identity) if memory.engine else "other"
    verdict = memory.said.verdict
    if likeness == "same":
        is_over = verdict == "fail" or (verdict == "pass" and not interval)
        return observed(State(memory, due=inf if is_over else -inf), seen)
    if likeness == "other":
        return observed(State(Memory(scoring=_AFTER_A_STOP.get(memory.scoring, Scoring.FATAL))), seen)
    suite = {"pass": "light", "fail": "whole"}.get(verdict, memory.suite)
    return observed(_remember(State(), suite=suite, scoring=memory.scoring), seen)


def observed(state: State, seen: Observation | None) -> State:
    """`seen` is None where nothing listens."""
    known = state.memory.engine
    if seen and not (known and known.compare(seen.identity) == "other"):
        return _remember(state, engine=known.updated(seen.identity) if known else seen.identity)
    scoring = _AFTER_A_STOP.get(state.memory.scoring, Scoring.FATAL)
    memory = Memory(engine=seen.identity if seen else None, suite="whole", scoring=scoring)
    return State(memory, due=-inf, run=state.run + bool(known))


def is_due(state: State, now: float) -> bool:
    return state.memory.engine is not None and now >= state.due


def begun(state: State, seen: Observation, *, audit: bool) -> State:
    """An engine with no verdict has proved to be up. Chooses its suite."""
    memory = state.memory
    suite = memory.suite or ("light" if seen.has_served else "whole")
    # Nothing holds traffic off an audited engine while the guard tries again.
    if audit and state.errors and not seen.is_idle:
        suite = "light"
    return _remember(state, suite=suite, said=memory.said if memory.said.verdict == "error" else _TESTING)


def scored(state: State, outcome: CheckResult) -> State:
    """Apply this before looking whether the engine has survived the check."""
    scoring = state.memory.scoring
    if outcome.broke_scoring:
        is_dying = outcome.said.cause in (Cause.ENGINE_DIED, Cause.UNREACHABLE)
        is_repeated = scoring is Scoring.STUMBLED and not outcome.was_busy
        scoring = Scoring.SUSPECT if is_dying or is_repeated else Scoring.STUMBLED
    elif outcome.ran_to_the_end:
        scoring = _AFTER_A_FULL_TRY.get(scoring, Scoring.SAFE)
    return _remember(state, scoring=scoring, learned=outcome.learned or state.memory.learned)


def checked(state: State, outcome: CheckResult, now: float, interval: float) -> State:
    said = outcome.said
    if said.verdict == "pending" and not state.has_passed:
        return replace(_say(state, said), due=now + 0.5)
    if said.cause == Cause.TIMEOUT:
        state = replace(state, timeouts=state.timeouts + 1)
    elif outcome.seconds < state.least_patience / 2:
        state = replace(state, timeouts=0)
    if said.verdict == "pass":
        state = state if state.has_passed else _say(state, said)
        return replace(
            state, due=now + (interval or inf), strikes=0, suspect=None, errors=0, turn=state.turn + 1
        )
    if said.verdict == "fail":
        # The suite has measured a figure twice before it fails on one.
        is_measured = said.whole and said.cause not in _BAD_ANSWERS
        if is_measured or state.strikes + 1 >= STRIKES:
            return replace(_say(state, said), due=inf, strikes=0, suspect=None)
        return replace(state, due=now, strikes=state.strikes + 1, suspect=said.probes[-1].name, errors=0)
    return _unjudged(state, outcome, now, interval)


def _unjudged(state: State, outcome: CheckResult, now: float, interval: float) -> State:
    """It neither counts as a bad answer nor clears one."""
    wait = min(1 << min(state.errors, _MOST_RETRY_SECONDS.bit_length()), _MOST_RETRY_SECONDS)
    state = replace(
        state, errors=state.errors + 1, refused_batches=state.refused_batches + outcome.refused_a_batch
    )
    if state.has_passed and state.strikes:
        return replace(state, due=now + min(wait, interval))
    if state.has_passed:
        # A question that the server will not take must not hold up the others.
        return replace(state, due=now + interval, turn=state.turn + 1)
    if outcome.said.cause == Cause.INCONCLUSIVE:
        # Some models can be judged only by their scores.
        state = _remember(state, suite="whole")
    return replace(_say(state, outcome.said), due=now + wait)


def _say(state: State, said: GuardVerdict) -> State:
    """The same trouble again, with another request's id or another timing, is no news."""
    old = state.memory.said
    is_old = old is not _NOT_UP and _gist(old) == _gist(said)
    return state if is_old else _remember(state, said=said)


def _gist(said: GuardVerdict) -> tuple[object, ...]:
    return said.verdict, said.cause, [(probe.name, probe.outcome) for probe in said.probes]


def _remember(state: State, **changes: object) -> State:
    return replace(state, memory=state.memory.model_copy(update=changes))
