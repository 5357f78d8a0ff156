"""The controller's decision for one node. It reads no clock and no cluster.

Guarantee: a node is labelled `eligible` only where the report planned with it holds a pass for this
hardware and checkpoint. The two exceptions are an operator's `allow`, and a node behind its startup taint.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from gpuvet.gpus.catalog import Catalog
from gpuvet.objects import labels as keys
from gpuvet.planner.assignment import Assigner, Assignment
from gpuvet.planner.guards import hear, overrule
from gpuvet.planner.next_canary import QUEUED, Launch, finished_run, follow, next_turn
from gpuvet.planner.node_view import NodeView
from gpuvet.planner.policy import Policy
from gpuvet.planner.startup_taint import next_stage, promises
from gpuvet.planner.states import Standing, allowed, find, forget_logs, forget_outdated, record
from gpuvet.records.allowance import allowance_on
from gpuvet.records.causes import Wait
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import STATES, Entry, JobRef, Report, Run

_NEW = Entry()


@dataclass(frozen=True)
class Plan:
    report: Report
    labels: Mapping[str, str]
    lift_taint: bool = False
    """In the same write as the labels."""
    vetted: bool | None = None
    """Whether the labels can be trusted; None for a node that gpuvet has nothing to say about."""
    delete: Sequence[JobRef] = ()
    launch: Launch | None = None
    holds_slot: bool = False
    look_again: datetime | None = None


def plan(
    view: NodeView, presets: Sequence[ResolvedPreset], now: datetime, policy: Policy, catalog: Catalog
) -> Plan:
    """Return the labels, report and Jobs that this node should have."""
    node, before = view.node, view.report or Report()
    blind_since = before.blind_since or now
    standing = view.standing(in_grace=now < blind_since + policy.grace)
    assigner, promised = Assigner(node, view.inventory, catalog), promises(node, before.birth, policy)
    assignments, entries, unselected_since = {}, {}, {}
    jobs = {job.ref for job in view.jobs}
    for preset, since in view.selecting(presets, now, policy):
        name, entry = preset.name, forget_logs(before.presets.get(preset.name, _NEW), jobs)
        assignments[name] = assigner.assign(preset, entry.override)
        entry, unselected_since[name] = forget_outdated(entry, assignments[name], standing), since
        entries[name] = hear(entry, assignments[name], view.replicas, standing, now)

    running, progress = follow(view, assignments, now, policy)
    if running and progress.result:
        name = running.preset
        if run := finished_run(running, progress, assignments[name], now):
            entries[name] = _after(run, entries[name], assignments[name], standing)
        running = None
    turn = next_turn(view, assignments, entries, (running, progress), standing, promised, now, policy)

    for name, assignment in assignments.items():
        waiting = turn.notes.get(name, QUEUED)
        entries[name] = _described(
            entries[name], assignment, view, standing, waiting, unselected_since[name], now
        )
    birth = next_stage(node, before.birth, entries, view.is_labelled, now, policy)
    report = Report(
        summary=_summary(entries),
        presets=entries,
        running=turn.running,
        blind_since=blind_since if standing.blind and entries else None,
        birth=birth,
    )
    is_held = birth is not None and birth.outcome is None
    states = {name: entry.state for name, entry in entries.items()}
    states |= dict.fromkeys(promised if is_held else (), "eligible")
    times = [*turn.due, progress.look_again, *_deadlines(report, policy)]
    return Plan(
        report=report,
        labels={keys.PRESET_PREFIX + name: state for name, state in states.items()},
        lift_taint=policy.lift_startup_taint and not is_held and node.has_taint(policy.startup_taint),
        vetted=not is_held if view.inventory or birth else None,
        delete=_unwanted_jobs(view, report),
        launch=turn.launch,
        holds_slot=bool(turn.running and not turn.running.replica and not progress.unscheduled),
        look_again=min((time for time in times if time and time > now), default=None),
    )


def _after(run: Run, entry: Entry, assignment: Assignment, standing: Standing) -> Entry:
    if run.is_light and entry.awaits_follow_up:
        return entry
    entry = overrule(entry) if run.evidence.verdict != "error" and not run.is_light else entry
    return forget_outdated(record(entry, run), assignment, standing)


def _described(
    entry: Entry,
    assignment: Assignment,
    view: NodeView,
    standing: Standing,
    waiting: Wait,
    unselected_since: datetime | None,
    now: datetime,
) -> Entry:
    decision = find(entry, assignment, standing, waiting)
    distance = (
        view.outliers.get(assignment.name, entry.differs_from_fleet) if decision.state == "eligible" else None
    )
    if allowance := allowance_on(view.node, assignment.name, now):
        decision = allowed(decision, allowance)
    is_owed = decision.state == "pending" or decision.stale or entry.awaits_follow_up
    derived = {
        "state": decision.state,
        "cause": decision.cause,
        "reason": str(decision.reason),
        "wait": (standing.blind or waiting).cause if is_owed else None,
        "stale": decision.stale or None,
        "allowance": allowance,
        "differs_from_fleet": distance,
        "unselected_since": unselected_since,
        "override": assignment.override and assignment.override.class_,
        "override_reason": assignment.choice if assignment.target else entry.override_reason,
    }
    is_current = all(getattr(entry, field) == value for field, value in derived.items())
    return entry if is_current else entry.model_copy(update=derived)


def _deadlines(report: Report, policy: Policy) -> list[datetime]:
    entries = report.presets.values()
    birth = report.birth
    graces = [report.blind_since, *(entry.unselected_since for entry in entries)]
    return [
        *(since + policy.grace for since in graces if since),
        *(entry.allowance.until for entry in entries if entry.allowance),
        *([birth.held_since + policy.startup_deadline] if birth and not birth.outcome else []),
    ]


def _summary(entries: Mapping[str, Entry]) -> str:
    counts = Counter(entry.state for entry in entries.values())
    return ", ".join(f"{counts[state]} {state}" for state in STATES if counts[state])


def _unwanted_jobs(view: NodeView, report: Report) -> list[JobRef]:
    runs = [run for entry in report.presets.values() for run in (entry.last_verdict, entry.last_error) if run]
    wanted = {run.job for run in runs} | {report.running and report.running.job}
    return [job.ref for job in view.jobs if job.ref not in wanted]
