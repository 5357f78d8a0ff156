"""Which canary runs on a node: following the one that does, and choosing the next. One runs at a time."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from gpuvet.planner.assignment import Assignment
from gpuvet.planner.job_progress import Progress, progress_of, was_displaced
from gpuvet.planner.node_view import NodeView
from gpuvet.planner.policy import Policy
from gpuvet.planner.replicas import replica_to_ask
from gpuvet.planner.states import Standing, due_at
from gpuvet.records.causes import Cause, Wait
from gpuvet.records.replica import Replica
from gpuvet.records.report import Entry, Run, Running

QUEUED = Wait("waiting for its turn to run a canary", Cause.QUEUED)
_NO_REPLICA = Wait("waiting for the guard of a matching replica to pass", Cause.NO_REPLICA)


@dataclass(frozen=True)
class Launch:
    assignment: Assignment
    replica: Replica | None = None
    """The live server to ask, in place of taking a GPU."""
    urgent: bool = False
    """A startup taint waits for it."""


@dataclass(frozen=True)
class Turn:
    running: Running | None
    launch: Launch | None
    notes: Mapping[str, Wait]
    """What each preset would be waiting for."""
    due: Collection[datetime]


def follow(
    view: NodeView, assignments: Mapping[str, Assignment], now: datetime, policy: Policy
) -> tuple[Running | None, Progress]:
    """The recorded Job and its progress, unless it is gone, displaced, or tests what is no longer asked."""
    running = view.report.running if view.report else None
    job = next((job for job in view.jobs if running and job.ref == running.job), None)
    if job is None or running is None or running.preset not in assignments:
        return None, Progress()
    assignment = assignments[running.preset]
    # Once a replica has gone, its address may be another server's.
    replica_has_gone = running.replica and running.replica not in {r.identity for r in view.replicas}
    if replica_has_gone or assignment.binding.change_since(running.binding):
        return None, Progress()
    pods = view.jobs[job]
    if was_displaced(job, pods, running.had_pod):
        return None, Progress()
    if pods:
        running = running.model_copy(update={"had_pod": True})
    return running, progress_of(job, pods, assignment.spec.resource_name, now, policy)


def finished_run(running: Running, progress: Progress, assignment: Assignment, now: datetime) -> Run | None:
    """None where the Job, started before the digest was pinned, turns out to have run another image."""
    tested_on = running.binding
    if tested_on.image_digest is None:
        tested_on = tested_on.model_copy(update={"image_digest": progress.image_digest})
    if progress.result is None or assignment.binding.change_since(tested_on):
        return None
    job = running.job if progress.has_log and progress.result.verdict != "pass" else None
    return Run(evidence=progress.result, tested_on=tested_on, tested_at=now, job=job, replica=running.replica)


def next_turn(
    view: NodeView,
    assignments: Mapping[str, Assignment],
    entries: Mapping[str, Entry],
    current: tuple[Running | None, Progress],
    standing: Standing,
    promised: Collection[str],
    now: datetime,
    policy: Policy,
) -> Turn:
    running, progress = current
    wanted = {
        name: time for name, a in assignments.items() if (time := due_at(entries[name], a, now, policy))
    }
    obstacles = {name: _obstacle(view, assignments[name]) for name in wanted}
    due = {name: time for name, time in wanted.items() if standing.can_test and not obstacles[name]}

    def place_in_line(name: str) -> tuple[object, ...]:
        # Small requests go first, so that one which waits for eight free GPUs holds up no other.
        entry, gpus = entries[name], assignments[name].spec.gpus
        return name not in promised, gpus, entry.last_verdict is not None, entry.errors or 0, name

    line = [assignments[name] for name in sorted(due, key=place_in_line) if due[name] <= now]
    notes = {name: _NO_REPLICA for name, one in assignments.items() if one.spec.test_by == "replica"}
    notes |= {name: obstacle or QUEUED for name, obstacle in obstacles.items()}
    launch = None
    is_unwanted = running and running.preset not in wanted
    if standing.mismatch or standing.lost or (is_unwanted and progress.unscheduled):
        running = None
    elif running and progress.unscheduled:
        launch, note = _overtaking(view, line, entries, assignments[running.preset], progress)
        if launch or obstacles.get(running.preset):
            running = None
        else:
            notes[running.preset] = note
    elif running:
        notes[running.preset] = progress.note
    elif line:
        launch = Launch(line[0], urgent=line[0].name in promised)
    return Turn(running, launch, notes, due.values())


def _overtaking(
    view: NodeView,
    line: list[Assignment],
    entries: Mapping[str, Entry],
    waiting: Assignment,
    progress: Progress,
) -> tuple[Launch | None, Wait]:
    """A canary that can run while `waiting` finds no free GPU; otherwise, what to say of the wait."""
    note, resource = progress.note, waiting.spec.resource_name
    if not progress.waits_for_gpu:
        return None, note
    # A guard's failure is followed up by a whole canary, and never by another replica.
    for other in (one for one in line if not entries[one.name].awaits_follow_up):
        replica, objection = replica_to_ask(
            view.replicas, other, entries[other.name].failed_in_full is not None
        )
        if replica:
            return Launch(other, replica), note
        if objection and other is waiting:
            note = Wait(f"{note}. {objection}", note.cause)
    candidates = [o for o in line if o.spec.resource_name == resource and o.spec.gpus < waiting.spec.gpus]
    if progress.look_again is None:
        # It has had its time. The node's other resources take turns, in a ring.
        others = (other for other in line if other.spec.resource_name != resource)
        candidates += sorted(others, key=lambda o: (o.spec.resource_name < resource, o.spec.resource_name))
    return Launch(candidates[0]) if candidates else None, note


def _obstacle(view: NodeView, assignment: Assignment) -> Wait | None:
    node, resource = view.node, assignment.spec.resource_name
    if view.paused is not None:
        return Wait(f"canaries are paused: {view.paused}", Cause.PAUSED)
    if not assignment.preset.is_resolved:
        return Wait("the controller is reading the checkpoint", Cause.RESOLVING)
    if node.cordoned:
        return Wait("the node is cordoned", Cause.CORDONED)
    if not node.ready:
        return Wait("the node is not Ready", Cause.NODE_NOT_READY)
    if resource not in node.devices:
        return Wait(
            f"the node offers no {resource}; is NVIDIA's device plugin running?", Cause.NO_DEVICE_PLUGIN
        )
    if node.shares(resource) and not assignment.spec.test_shared_gpus:
        return Wait(
            "its GPUs are shared, and a canary could take a neighbour's memory; see testSharedGpus",
            Cause.SHARED_GPUS,
        )
    return None
