"""How the current version of a Preset has fared in the whole fleet. A node knows no more of others."""

from typing import Literal, NamedTuple, Self

from gpuvet.planner.assignment import Assignment
from gpuvet.records.binding import Binding, Change
from gpuvet.records.causes import Cause
from gpuvet.records.report import Entry

FAILURES_TO_SUSPECT = 3


class Trial(NamedTuple):
    has_only_failed: bool = False
    """It has failed on some node and passed on none."""
    is_suspect: bool = False
    """It has done so on enough nodes that the fault is more likely its own."""
    has_passed: bool = False

    @classmethod
    def of(cls, passed: int, failed: int) -> Self:
        return cls(failed > 0 and not passed, failed >= FAILURES_TO_SUSPECT and not passed, passed > 0)

    @classmethod
    def last_seen_by(cls, entry: Entry) -> Self:
        """What to go by until every node has been counted, so that a restart changes no label."""
        is_suspect = entry.wait == Cause.SUSPECT_PRESET
        return cls(is_suspect or entry.cause == Cause.EDIT_FAILED, is_suspect)


class NodeOutcome(NamedTuple):
    """What one node adds to the count of how a Preset has fared."""

    version: str
    verdict: Literal["pass", "fail"] | None = None
    is_owed: bool = False
    """A canary is running or still to come."""
    went_by: Trial | None = None
    """None where the trial makes no difference to this node."""
    has_answered: bool = False
    """These weights answered the built-in question here."""
    awaits_a_pass: bool = False
    """It remembers a failed edit. To any other node, the first pass elsewhere is no news."""

    def is_behind(self, trial: Trial) -> bool:
        """Whether the node must be planned again."""
        if (seen := self.went_by) is None:
            return False
        is_same = (seen.has_only_failed, seen.is_suspect) == (trial.has_only_failed, trial.is_suspect)
        return not is_same or (self.awaits_a_pass and trial.has_passed)


def note_failed_edit(entry: Entry, assignment: Assignment, counted: Trial | None) -> Entry:
    """A failure outlives the node that saw it, which may be deleted, rechecked or given another driver."""
    run, binding, edit = entry.last_verdict, assignment.binding, entry.failed_edit
    if not (edit or (counted and counted.has_only_failed)):
        return entry
    change = binding.change_since(run.tested_on) if run else Change.NONE
    if change is Change.NONE or (counted and counted.has_passed):
        edit = None
    elif counted and counted.has_only_failed and change is Change.SETTINGS and not assignment.problem:
        edit = Binding(image=binding.image, image_digest=binding.image_digest, settings=binding.settings)
    return entry if edit == entry.failed_edit else entry.model_copy(update={"failed_edit": edit})


def edit_has_failed(entry: Entry, assignment: Assignment, trial: Trial) -> bool:
    """Whether the entry's pass is from before an edit that has failed somewhere and passed nowhere."""
    binding, was_so = assignment.binding, entry.cause == Cause.EDIT_FAILED
    if assignment.problem:
        # An invalid edit neither takes a label nor gives one back.
        return was_so
    is_edited = bool(
        entry.last_verdict and binding.change_since(entry.last_verdict.tested_on) is Change.SETTINGS
    )
    if entry.failed_edit and binding.change_since(entry.failed_edit) < Change.SETTINGS:
        # A recheck unpins the digest, which hides an edit that was only a moved tag.
        return is_edited or was_so
    return is_edited and trial.has_only_failed


def outcome_on_node(entry: Entry, assignment: Assignment, trial: Trial, *, has_bad_gpu: bool) -> NodeOutcome:
    run, verdict = entry.last_verdict, None
    change = assignment.binding.change_since(run.tested_on) if run else None
    is_about_it = change in (Change.NONE, Change.RECHECK) and entry.cause != Cause.EDIT_FAILED
    if run and run.evidence.verdict != "refused" and is_about_it:
        verdict = run.evidence.verdict if run.evidence.verdict != "error" else None
    if run and verdict == "fail" and (has_bad_gpu or (run.evidence.gpus and run.evidence.gpus.bad)):
        # That says nothing against the Preset.
        verdict = None
    is_owed = entry.wait not in (None, Cause.NO_REPLICA, Cause.SUSPECT_PRESET)
    is_settled = change is Change.NONE and not entry.last_error
    probes = run.evidence.probes if run and verdict == "pass" and not assignment.spec.prompts else ()
    has_answered = any((probe.name, probe.outcome) == ("known-answer", "pass") for probe in probes)
    went_by, awaits_a_pass = None if is_settled else trial, entry.failed_edit is not None
    return NodeOutcome(assignment.preset.version, verdict, is_owed, went_by, has_answered, awaits_a_pass)
