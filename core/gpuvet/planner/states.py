"""How one preset's entry in a node's report moves: what is recorded, what is forgotten, what follows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from gpuvet.planner.assignment import Assignment
from gpuvet.planner.coverage import tally
from gpuvet.planner.policy import Policy
from gpuvet.planner.trial import Trial, edit_has_failed
from gpuvet.records.allowance import Allowance
from gpuvet.records.binding import MIG_BY_LABELS, Binding, Change
from gpuvet.records.causes import Cause, Wait
from gpuvet.records.report import Entry, GpuRecord, JobRef, Run, State


@dataclass(frozen=True)
class HardwareState:
    """What the node's hardware allows, whatever the preset."""

    mismatch: str | None = None
    lost: str | None = None
    blind: Wait | None = None
    in_grace: bool = False
    doubt: Wait | None = None
    """A sign of other hardware. No pass counts until a reading has settled it."""
    bad_gpu: str | None = None

    @property
    def can_test(self) -> bool:
        return not (self.mismatch or self.lost or self.blind or self.doubt)


@dataclass(frozen=True)
class Decision:
    state: State
    cause: str | None
    reason: str
    stale: bool = False


def record(entry: Entry, run: Run) -> Entry:
    if run.evidence.verdict == "error":
        return entry.model_copy(update={"last_error": run, "errors": (entry.errors or 0) + 1})
    changes: dict[str, object] = {"last_verdict": run, "last_error": None, "errors": None}
    whole = (old for old in (entry.last_verdict, entry.last_whole) if old and not old.is_light)
    kept = next(whole, None) if run.is_light and run.evidence.verdict == "pass" else None
    changes["last_whole"] = kept if kept and kept.evidence.verdict == "pass" else None
    if run.replica is None:
        changes["failed_in_full"] = run.tested_on if run.evidence.verdict == "fail" else None
    return entry.model_copy(update=changes)


def forget_outdated(entry: Entry, assignment: Assignment, hardware: HardwareState) -> Entry:
    """Drop the runs that say nothing about this assignment."""
    changes: dict[str, object] = {}
    has_no_jobs = assignment.spec.test_by == "replica" and not (entry.awaits_follow_up or hardware.bad_gpu)
    if entry.last_error and (has_no_jobs or assignment.binding.change_since(entry.last_error.tested_on)):
        changes |= {"last_error": None, "errors": None}
    if entry.last_verdict and not _still_counts(entry.last_verdict, assignment, hardware):
        changes |= {"last_verdict": None, "last_whole": None}
    elif entry.last_verdict and (learned := _mig_learned(entry.last_verdict.tested_on, assignment.binding)):
        tested_on = entry.last_verdict.tested_on.model_copy(update=learned)
        changes["last_verdict"] = entry.last_verdict.model_copy(update={"tested_on": tested_on})
    if entry.failed_in_full and assignment.binding.change_since(entry.failed_in_full) is Change.SUBSTANCE:
        changes["failed_in_full"] = None
    return entry.model_copy(update=changes) if changes else entry


def _mig_learned(tested_on: Binding, binding: Binding) -> dict[str, str]:
    """Labels that were away at the test are taken to have said the same, so that a later change is seen."""
    return {
        name: now
        for name in MIG_BY_LABELS
        if (now := getattr(binding, name)) and not getattr(tested_on, name)
    }


def forget_logs(entry: Entry, jobs: Collection[JobRef]) -> Entry:
    """Stop pointing to a Job that has expired."""
    runs = {"last_verdict": entry.last_verdict, "last_error": entry.last_error}
    expired = {
        field: run.model_copy(update={"job": None})
        for field, run in runs.items()
        if run and run.job and run.job not in jobs
    }
    return entry.model_copy(update=expired) if expired else entry


def _still_counts(run: Run, assignment: Assignment, hardware: HardwareState) -> bool:
    change = assignment.binding.change_since(run.tested_on)
    if run.evidence.verdict != "pass":
        return change is Change.NONE
    if hardware.mismatch or hardware.lost or (assignment.fit and not assignment.fit.worth_testing):
        return False
    # Keeping a pass through an edit lets a rollout proceed: the retest may need the old replica's GPU.
    # Nothing can be served by an invalid edit, so that withdraws nothing.
    keeps = assignment.spec.on_change == "keep" or assignment.problem
    return change <= (Change.SETTINGS if keeps else Change.RECHECK)


def find(entry: Entry, assignment: Assignment, hardware: HardwareState, waiting: str) -> Decision:
    """The state of an up-to-date entry. `waiting` says what a preset with no verdict waits for."""
    verdict, fit = entry.last_verdict, assignment.fit
    if hardware.mismatch:
        return Decision("refused", Cause.CLAIM_MISMATCH, hardware.mismatch)
    if verdict and verdict.evidence.verdict == "fail":
        return Decision("failed", verdict.evidence.cause, verdict.evidence.reason)
    if hardware.lost:
        return Decision("error", Cause.GPU_LOST, hardware.lost)
    if hardware.blind and not hardware.in_grace:
        return Decision("error", Cause.GPU_UNREADABLE, hardware.blind)
    if fit and not fit.worth_testing:
        return Decision("refused", fit.cause, fit.reason)
    if verdict and verdict.evidence.verdict == "refused":
        return Decision("refused", verdict.evidence.cause, verdict.evidence.reason)
    if verdict:
        return _passed(verdict, entry, assignment, hardware.doubt or hardware.blind or waiting)
    if assignment.problem:
        return Decision("error", Cause.INVALID_PRESET, assignment.problem)
    if failure := assignment.preset.reference_failure:
        return Decision("error", failure.cause, failure)
    if entry.last_error:
        return Decision("error", entry.last_error.evidence.cause, entry.last_error.evidence.reason)
    if hardware.blind and entry.state == "refused" and entry.cause != Cause.CLAIM_MISMATCH:
        return Decision("refused", entry.cause, entry.reason)
    return Decision("pending", None, hardware.doubt or hardware.blind or waiting)


def _passed(verdict: Run, entry: Entry, assignment: Assignment, waiting: str) -> Decision:
    change = assignment.binding.change_since(verdict.tested_on)
    if change is Change.NONE:
        return Decision("eligible", None, verdict.evidence.reason)
    reason = "it passed before the Preset was edited" if change is Change.SETTINGS else "it passed earlier"
    if obstacle := assignment.problem or (entry.last_error and entry.last_error.evidence.reason):
        return Decision(
            "eligible", Cause.STALE, f"{reason}, and the retest could not tell: {obstacle}", stale=True
        )
    return Decision(
        "eligible", Cause.STALE, f"{reason}, and stays eligible until the retest: {waiting}", stale=True
    )


def withheld(
    decision: Decision, entry: Entry, assignment: Assignment, hardware: HardwareState, trial: Trial
) -> Decision:
    """Takes `eligible` from a pass that is kept, and for now cannot be trusted."""
    if decision.state != "eligible" or entry.last_verdict is None:
        return decision
    if hardware.doubt:
        return Decision("pending", None, hardware.doubt)
    if edit_has_failed(entry, assignment, trial):
        reason = (
            "it passed before the Preset was edited, and that edit has failed elsewhere and passed nowhere"
        )
        return Decision("pending", Cause.EDIT_FAILED, reason)
    return decision


def by_gpus(
    decision: Decision,
    entry: Entry,
    hardware: HardwareState,
    required: Sequence[GpuRecord] | None,
    waiting: str,
) -> Decision:
    """What the node's other GPUs make of a decision. `required` are those that must all have passed."""
    if hardware.bad_gpu and decision.state not in ("refused", "failed"):
        return Decision("failed", Cause.BAD_GPU, hardware.bad_gpu)
    if required is None or decision.state != "eligible" or entry.last_verdict is None:
        return decision
    passed, count = tally(required, entry.last_verdict.tested_on.driver)
    if count and passed == count:
        return decision
    found = f"only {passed} of {count} GPUs have" if count else "no GPU is known to have"
    return Decision(
        "pending", Cause.UNTESTED_GPUS, f"it passed, but {found} passed on this driver: {waiting}"
    )


def allowed(finding: Decision, allowance: Allowance) -> Decision:
    if finding.state == "eligible":
        return finding
    why = f"allowed by an operator until {allowance.until.isoformat()}: {allowance.reason}"
    return Decision(
        "eligible", Cause.ALLOWED, f"{why}. Otherwise it would be {finding.state}: {finding.reason}"
    )


def due_at(entry: Entry, assignment: Assignment, now: datetime, policy: Policy) -> datetime | None:
    """When a canary should next run; None if none is called for."""
    if assignment.fit is None or not assignment.fit.worth_testing:
        return None
    if assignment.spec.test_by == "replica" and not entry.awaits_follow_up:
        return None
    if entry.last_error:
        return entry.last_error.tested_at + policy.backoff(entry.errors or 1)
    if entry.last_verdict is None or assignment.binding.change_since(entry.last_verdict.tested_on):
        return now
    if entry.awaits_follow_up:
        return now
    if policy.retest_seconds and entry.last_verdict.evidence.verdict == "pass":
        return entry.last_verdict.tested_at + timedelta(seconds=policy.retest_seconds)
    return None
