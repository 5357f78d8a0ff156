"""The controller's decision for one node. It reads no clock and no cluster.

Guarantee: a node is labelled `eligible` only where the report planned with it holds a pass for this
hardware and checkpoint. The two exceptions are an operator's `allow`, and a node behind its startup taint.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from gpuvet.gpus.catalog import Catalog
from gpuvet.objects import labels as keys
from gpuvet.planner import coverage, superseded
from gpuvet.planner.assignment import Assigner, Assignment
from gpuvet.planner.failures import past_failures
from gpuvet.planner.guards import hear, overrule
from gpuvet.planner.next_canary import QUEUED, Launch, finished_run, follow, next_turn
from gpuvet.planner.node_view import NodeView
from gpuvet.planner.policy import Policy
from gpuvet.planner.rechecks import requests_for
from gpuvet.planner.startup_taint import next_stage, promises
from gpuvet.planner.states import (
    HardwareState,
    allowed,
    by_gpus,
    find,
    forget_logs,
    forget_outdated,
    record,
    withheld,
)
from gpuvet.planner.trial import NodeOutcome, note_failed_edit, outcome_on_node
from gpuvet.records.allowance import allowance_on
from gpuvet.records.binding import Binding, hardware_binding
from gpuvet.records.causes import Cause, Wait, as_wait
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import MOST_PRESETS, STATES, Entry, GpuRecord, JobRef, Report, Run, Running

_NEW = Entry()
_OUT_OF_REACH = Wait("no canary of this Preset can single out the others", Cause.UNTESTED_GPUS)
_ONE_TOO_MANY = Entry(
    state="refused",
    cause=Cause.TOO_MANY_PRESETS,
    reason=f"{MOST_PRESETS} other Presets select this node, and its report holds no more",
)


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
    outcomes: Mapping[str, NodeOutcome] = field(default_factory=dict)
    """This node's part in the trial of every Preset."""
    pulled: tuple[str, Binding, str, str, str] | None = None
    """A Preset, its Job's binding, the digest that the Job pulled, and the recheck that it answers."""


def plan(
    view: NodeView, presets: Sequence[ResolvedPreset], now: datetime, policy: Policy, catalog: Catalog
) -> Plan:
    """Return the labels, report and Jobs that this node should have."""
    node, before = view.node, view.report or Report()
    blind_since = before.blind_since or now
    hardware = view.hardware_state(in_grace=now < blind_since + policy.grace)
    gpus = coverage.in_step(before.gpus, view.inventory) if before.gpus else ()
    hardware = _knowing(hardware, gpus)
    assigner = Assigner(node, view.inventory, catalog, before)
    promised, kept = promises(node, before.birth, policy), superseded.unexpired(before, hardware, now)
    selected = sorted(view.selecting(presets, now, policy), key=lambda one: not _has_a_place(before, one[0]))
    places = max(MOST_PRESETS, sum(_has_a_place(before, preset) for preset, _ in selected))
    assignments, entries, unselected_since = {}, {}, {}
    jobs = {job.ref for job in view.jobs}
    for preset, since in selected[:places]:
        name, entry = preset.name, forget_logs(before.presets.get(preset.name, _NEW), jobs)
        assignment = assignments[name] = assigner.assign(preset, entry.override)
        entry, unselected_since[name] = forget_outdated(entry, assignment, hardware), since
        entry = superseded.recall(entry, kept.get(name, ()), assignment, hardware)
        entries[name] = hear(entry, assignment, view.replicas, hardware, now)

    running, progress = follow(view, assignments, now, policy)
    pulled = _pulled(view, running, assignments) if running else None
    if running and progress.result:
        name = running.preset
        if run := finished_run(running, progress, assignments[name], now):
            entries[name] = _after(run, entries[name], assignments[name], hardware)
            gpus = coverage.after_run(gpus, view.inventory, name, run, assignments)
            hardware = _knowing(hardware, gpus)
        running = None
    if policy.require_every_gpu:
        gpus = coverage.with_whole_passes(gpus, view.inventory, entries, assignments)
    turn = next_turn(view, assignments, entries, (running, progress), hardware, promised, now, policy, gpus)
    required = gpus if policy.require_every_gpu else None

    if not (hardware.lost or hardware.mismatch):
        kept = superseded.supersede(kept, before.presets, entries, assignments, now)
    for name, assignment in assignments.items():
        waiting = hardware.doubt or hardware.blind or turn.notes.get(name, QUEUED)
        entry = note_failed_edit(entries[name], assignment, view.trials.get(name))
        of_gpus = required, name in turn.for_gpus
        entry = _described(entry, assignment, view, hardware, waiting, unselected_since[name], now, of_gpus)
        entries[name] = _with_hint(entry, kept.get(name, ()), view)
    outcomes = {preset.name: NodeOutcome(preset.version) for preset in presets}
    outcomes |= {
        name: outcome_on_node(entries[name], one, view.trial(name), has_bad_gpu=bool(hardware.bad_gpu))
        for name, one in assignments.items()
    }
    entries |= {preset.name: _ONE_TOO_MANY for preset, _ in selected[places:]}
    rechecks = {
        name: seen for name in kept.keys() - assignments.keys() if (seen := requests_for(node, name, before))
    }
    rechecks |= {name: one.recheck for name, one in assignments.items() if one.recheck}
    birth = next_stage(node, before.birth, entries, view.is_labelled, now, policy)
    report = Report(
        summary=_summary(entries),
        presets=entries,
        running=turn.running,
        blind_since=blind_since if hardware.blind and entries else None,
        birth=birth,
        doubt=str(hardware.doubt) if hardware.doubt and entries else None,
        superseded=kept or None,
        rechecks=rechecks or None,
        gpus=tuple(gpus) or None,
        failures=past_failures(before, entries, jobs) or None,
    )
    is_held = birth is not None and birth.outcome is None
    states = {name: entry.state for name, entry in entries.items()}
    states |= dict.fromkeys(promised if is_held else (), "eligible")
    # With a GPU free, the scheduler waits only for an earlier canary to end.
    is_busy = not progress.unscheduled or (
        progress.waits_for_gpu and view.in_use is not None and progress.look_again
    )
    times = [*turn.due, progress.look_again, *_deadlines(report, policy)]
    return Plan(
        report=report,
        labels={keys.PRESET_PREFIX + name: state for name, state in states.items()},
        lift_taint=policy.lift_startup_taint and not is_held and node.has_taint(policy.startup_taint),
        vetted=not is_held if view.inventory or birth else None,
        delete=_unwanted_jobs(view, report),
        launch=turn.launch,
        holds_slot=bool(turn.running and not turn.running.replica and is_busy),
        outcomes=outcomes,
        pulled=pulled,
        look_again=min((time for time in times if time and time > now), default=None),
    )


def _knowing(hardware: HardwareState, gpus: Sequence[GpuRecord]) -> HardwareState:
    bad_gpu = coverage.bad_gpus(gpus)
    return hardware if bad_gpu == hardware.bad_gpu else replace(hardware, bad_gpu=bad_gpu)


def _has_a_place(report: Report, preset: ResolvedPreset) -> bool:
    return report.presets.get(preset.name, _ONE_TOO_MANY).cause != Cause.TOO_MANY_PRESETS


def _pulled(
    view: NodeView, running: Running, assignments: Mapping[str, Assignment]
) -> tuple[str, Binding, str, str, str] | None:
    request = assignments[running.preset].preset.request
    pods = (pod for job, pods in view.jobs.items() if job.ref == running.job for pod in pods)
    return next(
        (
            (running.preset, running.binding, pod.image_digest, request, view.node.architecture)
            for pod in pods
            if pod.image_digest
        ),
        None,
    )


def _with_hint(entry: Entry, kept: Sequence[Run], view: NodeView) -> Entry:
    may_revert = entry.state != "eligible" and (kept or entry.cause == Cause.EDIT_FAILED)
    hint = bool(may_revert) and superseded.passed_before_edit(
        entry, kept, hardware_binding(view.inventory, view.node.labels)
    )
    return (
        entry
        if hint == bool(entry.passed_before_edit)
        else entry.model_copy(update={"passed_before_edit": hint or None})
    )


def _after(run: Run, entry: Entry, assignment: Assignment, hardware: HardwareState) -> Entry:
    if run.is_light and entry.awaits_follow_up:
        return entry
    entry = overrule(entry) if run.evidence.verdict != "error" and not run.is_light else entry
    return forget_outdated(record(entry, run), assignment, hardware)


def _described(
    entry: Entry,
    assignment: Assignment,
    view: NodeView,
    hardware: HardwareState,
    waiting: Wait,
    unselected_since: datetime | None,
    now: datetime,
    of_gpus: tuple[Sequence[GpuRecord] | None, bool],
) -> Entry:
    """`of_gpus` are those that must all have passed, and whether a canary is owed for the GPUs' sake."""
    required, is_owed = of_gpus
    decision = find(entry, assignment, hardware, waiting)
    decision = withheld(decision, entry, assignment, hardware, view.trial(assignment.name))
    if hardware.bad_gpu or required is not None:
        is_owed = is_owed or decision.state == "pending" or decision.stale
        if required is not None and decision.state == "eligible" and hardware.can_test and not is_owed:
            waiting = _OUT_OF_REACH
        decision = by_gpus(decision, entry, hardware, required, waiting)
    distance = (
        view.outliers.get(assignment.name, entry.differs_from_fleet) if decision.state == "eligible" else None
    )
    if allowance := allowance_on(view.node, assignment.name, now):
        decision = allowed(decision, allowance)
    is_owed = is_owed and decision.state == "failed"
    is_owed = is_owed or decision.state == "pending" or decision.stale or entry.awaits_follow_up
    derived = {
        "state": decision.state,
        "cause": decision.cause,
        "reason": str(decision.reason),
        "wait": as_wait(waiting).cause if is_owed else None,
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
        *(
            runs[-1].superseded_at + superseded.KEPT_FOR
            for runs in (report.superseded or {}).values()
            if runs[-1].superseded_at
        ),
        *(entry.allowance.until for entry in entries if entry.allowance),
        *([birth.held_since + policy.startup_deadline] if birth and not birth.outcome else []),
    ]


def _summary(entries: Mapping[str, Entry]) -> str:
    counts = Counter(entry.state for entry in entries.values())
    return ", ".join(f"{counts[state]} {state}" for state in STATES if counts[state])


def _unwanted_jobs(view: NodeView, report: Report) -> list[JobRef]:
    runs = [run for entry in report.presets.values() for run in (entry.last_verdict, entry.last_error) if run]
    runs += [failure.run for failure in report.failures or ()]
    wanted = {run.job for run in runs} | {report.running and report.running.job}
    return [job.ref for job in view.jobs if job.ref not in wanted]
