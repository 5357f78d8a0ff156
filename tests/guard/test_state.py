"""The guard's decisions, with no engine and no clock."""

import random
from dataclasses import replace
from math import inf

import pytest

from gpuvet.records.causes import Cause
from gpuvet.records.guard import GuardVerdict
from gpuvet.records.result import Probe
from gpuvet_canary.guard.identity import Identity, Observation, observation_of
from gpuvet_canary.guard.state import (
    CheckResult,
    Scoring,
    State,
    begun,
    checked,
    is_due,
    observed,
    resumed,
    scored,
)

ENGINE, SUCCESSOR = Observation(Identity(listeners=("a",))), Observation(Identity(listeners=("b",)))
NAMELESS = Observation(Identity())


def found(verdict, cause=None, *, whole=False, **more):
    probes = () if verdict == "pending" else (Probe(name="decode", outcome=verdict, detail="so"),)
    return CheckResult(
        GuardVerdict(verdict=verdict, reason="so", cause=cause, probes=probes, whole=whole), **more
    )


GOOD, BAD = found("pass"), found("fail", Cause.GIBBERISH)
TIMEOUT = found("error", Cause.TIMEOUT, seconds=60, ran_to_the_end=False)
BUSY = found("error", Cause.SERVER_ERROR, ran_to_the_end=False, was_busy=True)
SILENT = found("pending", Cause.UNREACHABLE, ran_to_the_end=False)


def after(*outcomes, seen=ENGINE, interval=60):
    state = begun(resumed(None, seen, interval), seen, audit=False)
    for outcome in outcomes:
        state = checked(scored(state, outcome), outcome, 0, interval)
    return state


def verdict(state):
    return state.memory.said.verdict


@pytest.mark.parametrize("seed", range(20))
def test_a_pass_ends_at_the_third_bad_answer_running_and_at_nothing_else(seed):
    state, answers = after(GOOD), []
    for outcome in random.Random(seed).choices([GOOD, BAD, BAD, TIMEOUT, BUSY, SILENT], k=60):
        state = checked(observed(state, ENGINE), outcome, 0, 60)
        answers += [outcome] if outcome in (GOOD, BAD) else []
        if answers[-3:] == [BAD] * 3:
            assert (verdict(state), state.due) == ("fail", inf)
            return
        assert verdict(state) == "pass"
        assert state.due <= 60


@pytest.mark.parametrize(
    ("cause", "whole", "tries"),
    [
        (Cause.INCONSISTENT, True, 1),
        (Cause.INCONSISTENT, False, 3),
        (Cause.GIBBERISH, True, 3),
        (Cause.NOT_A_NUMBER, True, 3),
        (Cause.WRONG_ANSWER, True, 3),
    ],
)
def test_how_many_failures_make_a_first_verdict(cause, whole, tries):
    failure = found("fail", cause, whole=whole)
    waiting = after(*[failure] * (tries - 1))
    assert (verdict(waiting), is_due(waiting, 0)) == ("pending", True)
    assert verdict(after(*[failure] * tries)) == "fail"


def test_tries_grow_apart_up_to_30_seconds():
    assert [after(*[BUSY] * n).due for n in (1, 2, 3, 6, 99)] == [1, 2, 4, 30, 30]


def test_patience_grows_with_timeouts_and_returns_with_a_quick_reply():
    assert [after(GOOD, *[TIMEOUT] * n).patience for n in (0, 1, 3, 9)] == [10, 20, 80, 80]
    assert after(GOOD, TIMEOUT, replace(GOOD, seconds=15)).patience == 20
    assert after(GOOD, TIMEOUT, GOOD).patience == 10


@pytest.mark.parametrize("outcomes", [[GOOD], [GOOD, BAD, BAD], [BAD] * 3, [BUSY]])
@pytest.mark.parametrize("seen", [None, SUCCESSOR])
def test_a_restart_clears_everything_and_calls_for_the_whole_suite(outcomes, seen):
    state = observed(after(*outcomes), seen)
    assert (verdict(state), state.strikes, state.memory.suite, state.run) == ("pending", 0, "whole", 1)
    assert is_due(state, 0) == bool(seen)


@pytest.mark.parametrize(
    ("outcomes", "seen", "expected"),
    [
        ([GOOD], ENGINE, ("pass", "whole", True)),
        ([GOOD], SUCCESSOR, ("pending", None, True)),
        ([GOOD], NAMELESS, ("pending", "light", True)),
        ([GOOD], None, ("pending", "whole", False)),
        ([BAD] * 3, ENGINE, ("fail", "whole", False)),
        ([BAD] * 3, SUCCESSOR, ("pending", None, True)),
        ([BAD] * 3, NAMELESS, ("pending", "whole", True)),
        ([BUSY], replace(ENGINE, has_served=True), ("error", "whole", True)),
    ],
)
def test_a_verdict_is_taken_over_only_for_the_same_engine(outcomes, seen, expected):
    state = resumed(after(*outcomes).memory, seen, 60)
    assert (verdict(state), state.memory.suite, is_due(state, 0)) == expected


@pytest.mark.parametrize(
    ("audit", "idle", "suite"), [(False, False, "whole"), (True, True, "whole"), (True, False, "light")]
)
def test_the_suite_of_a_second_try(audit, idle, suite):
    seen = replace(ENGINE, has_served=True, is_idle=idle)
    assert begun(after(BUSY), seen, audit=audit).memory.suite == suite


def test_an_engine_that_scoring_killed_is_spared_for_one_run():
    death = found("error", Cause.ENGINE_DIED, ran_to_the_end=False, broke_scoring=True)
    state = observed(observed(scored(State(), death), None), ENGINE)
    for outcome in (BUSY, GOOD):
        assert state.memory.scoring.objection
        state = scored(state, outcome)
    assert observed(state, SUCCESSOR).memory.scoring is Scoring.SAFE


@pytest.mark.parametrize(
    ("before", "later", "likeness"),
    [
        ("process_start_time_seconds 1.7e+09", "process_start_time_seconds 1.7e+09", "same"),
        ("process_start_time_seconds 5", "process_start_time_seconds 6", "other"),
        ("process_start_time_seconds 6", "process_start_time_seconds 5", "unknown"),
        ('vllm:prompt_tokens_total{a="b"} 9', 'vllm:prompt_tokens_total{a="b"} 2', "other"),
        ("sglang:prompt_tokens_total 9", "sglang:prompt_tokens_total 10", "unknown"),
        ("vllm:prompt_tokens_total 9", "<html>", "unknown"),
    ],
)
def test_what_metrics_say_of_a_restart(before, later, likeness):
    assert observation_of((), before).identity.compare(observation_of((), later).identity) == likeness
