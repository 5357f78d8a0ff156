"""Which canary runs on a node: following the one that does, and choosing the next. One runs at a time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from gpuvet.planner.assignment import Assignment
from gpuvet.planner.gpu_choice import GpuChooser, has_room
from gpuvet.planner.job_progress import Progress, progress_of, was_displaced
from gpuvet.planner.node_view import NodeView
from gpuvet.planner.policy import Policy
from gpuvet.planner.replicas import replica_to_ask
from gpuvet.planner.states import HardwareState, due_at
from gpuvet.planner.trial import FAILURES_TO_SUSPECT
from gpuvet.records.causes import Cause, Wait
from gpuvet.records.replica import Replica
from gpuvet.records.report import Entry, GpuChoice, GpuRecord, Run, Running

QUEUED = Wait("waiting for its turn to run a canary", Cause.QUEUED)
_NO_REPLICA = Wait("waiting for the guard of a matching replica to pass", Cause.NO_REPLICA)


@dataclass(frozen=True)
class Launch:
    assignment: Assignment
    replica: Replica | None = None
    """The live server to ask, in place of taking a GPU."""
    urgent: bool = False
    """A startup taint waits for it."""
    holding: GpuChoice | None = None

    @property
    def gpus(self) -> int:
        """How many it takes."""
        return 0 if self.replica else self.holding.count if self.holding else self.assignment.spec.gpus


@dataclass(frozen=True)
class Turn:
    running: Running | None
    launch: Launch | None
    notes: Mapping[str, Wait]
    """What each preset would be waiting for."""
    due: Collection[datetime]
    for_gpus: Collection[str] = ()
    """The presets that owe a canary only to a bad or untested GPU."""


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
    complaint = view.complaints.get(job.ref.uid)
    return running, progress_of(job, pods, assignment.spec.resource_name, now, policy, complaint)


def finished_run(running: Running, progress: Progress, assignment: Assignment, now: datetime) -> Run | None:
    """None where the Job, started before the digest was pinned, turns out to have run another image."""
    tested_on = running.binding
    if tested_on.image_digest is None:
        tested_on = tested_on.model_copy(update={"image_digest": progress.image_digest})
    if progress.result is None or assignment.binding.change_since(tested_on):
        return None
    job = running.job if progress.has_log and progress.result.verdict != "pass" else None
    return Run(
        evidence=progress.result,
        tested_on=tested_on,
        tested_at=now,
        job=job,
        replica=running.replica,
        holding=running.holding,
    )


def next_turn(
    view: NodeView,
    assignments: Mapping[str, Assignment],
    entries: Mapping[str, Entry],
    current: tuple[Running | None, Progress],
    hardware: HardwareState,
    promised: Collection[str],
    now: datetime,
    policy: Policy,
    gpus: Sequence[GpuRecord] = (),
) -> Turn:
    running, progress = current
    wanted = {
        name: time for name, a in assignments.items() if (time := due_at(entries[name], a, now, policy))
    }
    chooser, owed = GpuChooser(view, gpus, assignments, policy.require_every_gpu), {}
    if hardware.bad_gpu or policy.require_every_gpu:
        owed = {name: uuids for name, a in assignments.items() if (uuids := chooser.owed(a, entries[name]))}
    for name in owed:
        error, errors = entries[name].last_error, entries[name].errors
        wanted[name] = error.tested_at + policy.backoff(errors or 1) if error else now
    obstacles = {name: _obstacle(view, assignments[name], entries[name]) for name in wanted}
    due = {name: time for name, time in wanted.items() if hardware.can_test and not obstacles[name]}

    def place_in_line(name: str) -> tuple[object, ...]:
        # Retries and periodic retests go last, the longest due first, so that none keeps another waiting.
        entry, gpus = entries[name], assignments[name].spec.gpus
        is_repeat = entry.last_error is not None or due[name] != now
        return name not in promised, is_repeat, due[name], gpus, entry.last_verdict is not None, name

    line = [assignments[name] for name in sorted(due, key=place_in_line) if due[name] <= now]
    notes = {
        name: one.preset.reference_wait or _NO_REPLICA
        for name, one in assignments.items()
        if one.spec.test_by == "replica"
    }
    notes |= {name: obstacle or QUEUED for name, obstacle in obstacles.items()}
    notes |= {
        one.name: _no_free_gpu(view, one, entries[one.name]) for one in line if not _has_room(view, one)
    }
    out_of_reach = {
        one.name
        for one in line
        if one.name in owed and not chooser.holding(one, entries[one.name], owed[one.name])
    }
    notes |= {name: _others_are_taken(assignments[name]) for name in out_of_reach}
    line = [one for one in line if one.name not in out_of_reach]

    def launch_of(one: Assignment) -> Launch | None:
        if not _has_room(view, one):
            replica, _ = _stand_in(view, one, entries[one.name])
            return Launch(one, replica) if replica else None
        holding = chooser.holding(one, entries[one.name], owed.get(one.name, ()))
        return Launch(one, urgent=one.name in promised, holding=holding)

    if running and _must_end(view, hardware, assignments[running.preset], running, progress, due):
        running = None
    launch = None
    if running and progress.unscheduled:
        waiting, others = assignments[running.preset], [one for one in line if one.name not in owed]
        # Where free GPUs are known, its wait is only for an earlier canary to end.
        width = running.holding.count if running.holding and view.in_use is None else waiting.spec.gpus
        launch, notes[running.preset] = _overtaking(view, others, entries, waiting, width, progress)
        running = None if launch else running
    elif running:
        notes[running.preset] = progress.note
    else:
        launch = next(filter(None, map(launch_of, line)), None)
    return Turn(running, launch, notes, due.values(), owed)


def _must_end(
    view: NodeView,
    hardware: HardwareState,
    assignment: Assignment,
    running: Running,
    progress: Progress,
    due: Collection[str],
) -> bool:
    """Ending it is not an attempt."""
    if hardware.mismatch or hardware.lost or hardware.doubt or not view.node.ready:
        return True
    # A drain waits for it, and the GPU Operator fails a driver upgrade on it.
    if view.node.cordoned:
        return True
    # A pod that waited for a GPU would start the moment that one came free, whatever the fleet's cap.
    is_blocked = running.replica is None and not has_room(view, assignment.spec, running.holding)
    return progress.unscheduled and (is_blocked or assignment.name not in due)


def _has_room(view: NodeView, assignment: Assignment) -> bool:
    return has_room(view, assignment.spec)


def _others_are_taken(assignment: Assignment) -> Wait:
    if assignment.spec.device_class_name:
        return Wait("waiting for a GPU that has yet to pass to be free", Cause.NO_FREE_GPU)
    return Wait("waiting for all of the node's GPUs to be free at once", Cause.NO_FREE_GPU)


def _stand_in(view: NodeView, assignment: Assignment, entry: Entry) -> tuple[Replica | None, str | None]:
    # A guard's failure is followed up by a whole canary, and never by another replica.
    if entry.awaits_follow_up:
        return None, None
    return replica_to_ask(view.replicas, assignment, entry.failed_in_full is not None)


def _no_free_gpu(view: NodeView, assignment: Assignment, entry: Entry) -> Wait:
    resource, gpus = assignment.spec.resource_name, assignment.spec.gpus
    taken = (
        f"fewer than {gpus} {resource} are free"
        if view.has_free(resource, 1)
        else f"every {resource} is taken"
    )
    if assignment.spec.device_class_name:
        free = sum(view.claimable.values())
        taken = f"it needs {gpus}, and other claims leave {free} of {len(view.claimable)}"
    objection = _stand_in(view, assignment, entry)[1]
    if priority := view.placeholders_in_the_way(resource, gpus):
        return Wait(
            f"waiting for a free GPU: {taken}, by placeholder pods of priority {max(priority)}. "
            "They give way only to a pod that may preempt, and this model's pods wait for the canary",
            Cause.PLACEHOLDERS,
        )
    return Wait(
        f"waiting for a free GPU: {taken}" + (f". {objection}" if objection else ""), Cause.NO_FREE_GPU
    )


def _overtaking(
    view: NodeView,
    line: list[Assignment],
    entries: Mapping[str, Entry],
    waiting: Assignment,
    width: int,
    progress: Progress,
) -> tuple[Launch | None, Wait]:
    """A canary that can run while `waiting` finds no free GPU; otherwise, what to say of the wait."""
    note, resource = progress.note, waiting.spec.resource_name
    if not progress.waits_for_gpu:
        return None, note
    for other in line:
        replica, objection = _stand_in(view, other, entries[other.name])
        if replica:
            return Launch(other, replica), note
        if objection and other is waiting:
            note = Wait(f"{note}. {objection}", Cause.NO_FREE_GPU)
    line = [other for other in line if _has_room(view, other)]
    candidates = [o for o in line if o.spec.resource_name == resource and o.spec.gpus < width]
    if progress.look_again is None:
        # It has had its time. The node's other resources take turns, in a ring.
        others = (other for other in line if other.spec.resource_name != resource)
        candidates += sorted(others, key=lambda o: (o.spec.resource_name < resource, o.spec.resource_name))
    return Launch(candidates[0]) if candidates else None, note


def _obstacle(view: NodeView, assignment: Assignment, entry: Entry) -> Wait | None:
    node, resource = view.node, assignment.spec.resource_name
    if view.paused is not None:
        return Wait(f"canaries are paused: {view.paused}", Cause.PAUSED)
    if not assignment.preset.is_resolved:
        return Wait("the controller is reading the checkpoint", Cause.RESOLVING)
    if assignment.preset.reference_wait:
        return assignment.preset.reference_wait
    is_asked_for = entry.awaits_follow_up or (assignment.recheck and assignment.recheck.of_both)
    if view.trial(assignment.name).is_suspect and not is_asked_for:
        found = f"{FAILURES_TO_SUSPECT} or more nodes have failed this Preset and none has passed"
        return Wait(
            f"{found}, so no more of its canaries start until an edit or a recheck", Cause.SUSPECT_PRESET
        )
    if node.cordoned:
        return Wait("the node is cordoned", Cause.CORDONED)
    if not node.ready:
        return Wait("the node is not Ready", Cause.NODE_NOT_READY)
    if assignment.spec.device_class_name and not view.claimable:
        return Wait(
            "no ResourceSlice offers this node's GPUs; is NVIDIA's DRA driver running?",
            Cause.NO_DEVICE_PLUGIN,
        )
    if not assignment.spec.device_class_name and resource not in node.devices:
        if view.claimable:
            found = f"the node offers no {resource}, and offers its GPUs to claims; set deviceClassName"
            return Wait(found, Cause.NO_DEVICE_PLUGIN)
        return Wait(
            f"the node offers no {resource}; is NVIDIA's device plugin running?", Cause.NO_DEVICE_PLUGIN
        )
    if view.shares(resource) and not assignment.spec.test_shared_gpus:
        return Wait(
            "its GPUs are shared, and a canary could take a neighbour's memory; see testSharedGpus",
            Cause.SHARED_GPUS,
        )
    return None
