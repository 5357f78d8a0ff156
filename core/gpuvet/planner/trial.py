"""How the current version of a Preset has fared in the whole fleet. A node knows no more of others."""

from typing import Literal, NamedTuple, Self

from gpuvet.planner.assignment import Assignment
from gpuvet.records.binding import Change
from gpuvet.records.causes import Cause
from gpuvet.records.report import Entry

FAILURES_TO_SUSPECT = 3

Outcome = Literal["pass", "fail"]


class Trial(NamedTuple):
    has_only_failed: bool = False
    """It has failed on some node and passed on none."""
    is_suspect: bool = False
    """It has done so on enough nodes that the fault is more likely its own."""

    @classmethod
    def of(cls, passed: int, failed: int) -> Self:
        return cls(failed > 0 and not passed, failed >= FAILURES_TO_SUSPECT and not passed)

    @classmethod
    def last_seen_by(cls, entry: Entry) -> Self:
        """What to go by until every node has been counted, so that a restart changes no label."""
        is_suspect = entry.wait == Cause.SUSPECT_PRESET
        return cls(is_suspect or entry.cause == Cause.EDIT_FAILED, is_suspect)


class Part(NamedTuple):
    """One node's part in a trial."""

    version: str
    outcome: Outcome | None = None
    is_owed: bool = False
    """A canary is running or still to come."""
    went_by: Trial | None = None
    """None where the trial makes no difference to this node."""
    has_answered: bool = False
    """These weights answered the built-in question here."""


def part_in(entry: Entry, assignment: Assignment, trial: Trial) -> Part:
    run, outcome = entry.last_verdict, None
    change = assignment.binding.change_since(run.tested_on) if run else None
    if run and run.evidence.verdict != "refused" and change in (Change.NONE, Change.RECHECK):
        outcome = run.evidence.verdict if run.evidence.verdict != "error" else None
    is_owed = entry.wait not in (None, Cause.NO_REPLICA, Cause.SUSPECT_PRESET)
    is_settled = change is Change.NONE and not entry.last_error
    probes = run.evidence.probes if run and outcome == "pass" and not assignment.spec.prompts else ()
    has_answered = any((probe.name, probe.outcome) == ("known-answer", "pass") for probe in probes)
    return Part(assignment.preset.version, outcome, is_owed, None if is_settled else trial, has_answered)
