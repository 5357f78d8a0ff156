from collections import Counter

from bench.detection.bank import Group, bank
from bench.detection.table import report, targets
from bench.detection.trial import Trial
from gpuvet.records.causes import Cause
from gpuvet.records.result import CanaryResult


def trial(group, verdict, cause=None):
    result = CanaryResult(verdict=verdict, reason="why", cause=cause)
    return Trial(case="torch/case", group=group, one_prompt="pass", result=result)


def test_the_bank_is_as_broad_as_the_targets_ask():
    cases = bank(seed=0)
    groups = Counter(case.group for case in cases)
    assert set(groups) == set(Group)
    assert groups[Group.HEALTHY] >= 20
    assert len(cases) - groups[Group.HEALTHY] >= 40
    assert sum(case.engine == "vllm" for case in cases) >= 6
    assert len({case.name for case in cases}) == len(cases)


def test_a_fault_that_only_the_fingerprint_caught_is_missed_with_no_reference():
    trials = [trial(Group.WHOLE_MODEL, "fail", Cause.FINGERPRINT)]
    assert [target.met for target in targets(trials)] == [True, False, True]
    assert "| Faults: whole model | 1 | 0 | 0 | 1 |" in report(trials)


def test_a_run_that_could_not_tell_meets_no_target():
    trials = [trial(Group.HEALTHY, "error"), trial(Group.BATCH, "error")]
    assert not any(target.met for target in targets(trials))
