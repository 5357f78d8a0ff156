"""Which canary runs next on a node, and what each other Preset waits for. One runs at a time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from gpuvet.planner import waits
from gpuvet.planner.assignment import Assignment
from gpuvet.planner.context import DraftReport, PlanContext
from gpuvet.planner.gpu_choice import GpuChooser, has_room
from gpuvet.planner.node_view import NodeView
from gpuvet.planner.replicas import replica_to_ask
from gpuvet.records.causes import Wait
from gpuvet.records.replica import Replica
from gpuvet.records.report import Entry, GpuChoice, Running


@dataclass(frozen=True)
class NewCanary:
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
class Schedule:
    running: Running | None
    launch: NewCanary | None
    waits: Mapping[str, Wait]
    """What each Preset would be waiting for, where that is more than its turn."""
    due: Collection[datetime]
    for_gpus: Collection[str]
    """The Presets that owe a canary only to a bad or untested GPU."""


class _StandIn(NamedTuple):
    replica: Replica | None
    objection: str | None


@dataclass(frozen=True)
class _Candidate:
    """A Preset that calls for a canary on this node, now or later."""

    context: PlanContext
    chooser: GpuChooser
    assignment: Assignment
    entry: Entry
    due: datetime
    owed: Sequence[str]
    """The GPUs for whose sake alone it runs."""
    is_follow_up: bool
    """Whether it runs because a guard has failed."""

    @property
    def name(self) -> str:
        return self.assignment.name

    @cached_property
    def obstacle(self) -> Wait | None:
        view = self.context.view
        return _preset_obstacle(view, self.assignment, self.entry) or _node_obstacle(view, self.assignment)

    @property
    def place_in_line(self) -> tuple[object, ...]:
        """Retries and periodic retests go last, the longest due first, so that none keeps another waiting."""
        is_repeat = self.entry.last_error is not None or self.due != self.context.now
        is_unpromised, is_retest = self.name not in self.context.promised, self.entry.last_verdict is not None
        return is_unpromised, is_repeat, self.due, self.assignment.spec.gpus, is_retest, self.name

    @property
    def has_room(self) -> bool:
        return has_room(self.context.view, self.assignment.spec)

    @cached_property
    def gpus(self) -> GpuChoice | None:
        return self.chooser.choose(self.assignment, self.entry, self.owed)

    @property
    def is_out_of_reach(self) -> bool:
        return bool(self.owed) and not self.gpus

    @cached_property
    def stand_in(self) -> _StandIn:
        """A guard's failure is followed up by a whole canary, and never by another replica."""
        replicas = () if self.is_follow_up else self.context.view.replicas
        return _StandIn(*replica_to_ask(replicas, self.assignment, self.entry.failed_in_full is not None))

    @property
    def wait_in_line(self) -> Wait:
        spec = self.assignment.spec
        if self.is_out_of_reach:
            return waits.UNTESTED_GPU_TAKEN if spec.device_class_name else waits.SOME_GPU_TAKEN
        if not self.has_room:
            return waits.no_free_gpu(self.context.view, spec, self.stand_in.objection)
        return waits.QUEUED

    @property
    def launch(self) -> NewCanary | None:
        if self.is_out_of_reach:
            return None
        if self.has_room:
            return NewCanary(self.assignment, urgent=self.name in self.context.promised, holding=self.gpus)
        return NewCanary(self.assignment, self.stand_in.replica) if self.stand_in.replica else None


def schedule(context: PlanContext, draft: DraftReport) -> Schedule:
    candidates = _candidates(context, draft)
    due = {one.name: one.due for one in candidates if draft.hardware.can_test and not one.obstacle}
    line = [one for one in candidates if one.name in due and one.due <= context.now]
    waiting, running = _waits(context, candidates, line), draft.running
    if running is None or _must_end(context, draft, running, due):
        running, launch = None, next(filter(None, (one.launch for one in line)), None)
    else:
        launch, waiting[running.preset] = _overtaking(context, draft, running, line)
    for_gpus = {one.name for one in candidates if one.owed}
    return Schedule(None if launch else running, launch, waiting, due.values(), for_gpus)


def _candidates(context: PlanContext, draft: DraftReport) -> list[_Candidate]:
    """In the order of their turns."""
    chooser = GpuChooser(context.view, draft.gpus, context.assignments, context.policy.require_every_gpu)
    found = []
    for name, assignment in context.assignments.items():
        entry = draft.entries[name]
        owed = chooser.owed(assignment, entry)
        is_ordered = bool(owed) or entry.awaits_follow_up
        usual = _due_at(context, assignment, entry, is_ordered=is_ordered)
        due = _due_at(context, assignment, entry, is_ordered=True) if entry.doubted_by else usual
        # An audit must not keep the node from a light check that is due anyway.
        is_for_audit = bool(entry.doubted_by) and (usual is None or usual > context.now)
        if due:
            is_follow_up = entry.awaits_follow_up or is_for_audit
            found.append(_Candidate(context, chooser, assignment, entry, due, owed, is_follow_up))
    return sorted(found, key=lambda one: one.place_in_line)


def _due_at(
    context: PlanContext, assignment: Assignment, entry: Entry, *, is_ordered: bool
) -> datetime | None:
    """When a canary should next run. None if none is called for."""
    run, policy = entry.last_verdict, context.policy
    if not assignment.is_worth_testing or (assignment.spec.test_by == "replica" and not is_ordered):
        return None
    if entry.last_error:
        return entry.last_error.tested_at + policy.backoff(entry.errors or 1)
    if is_ordered or run is None or assignment.binding.change_since(run.tested_on):
        return context.now
    if policy.retest_seconds and run.evidence.verdict == "pass":
        return run.tested_at + timedelta(seconds=policy.retest_seconds)
    return None


def _waits(context: PlanContext, candidates: list[_Candidate], line: list[_Candidate]) -> dict[str, Wait]:
    by_replica = (one for one in context.assignments.values() if one.spec.test_by == "replica")
    return (
        {one.name: one.preset.reference_wait or waits.NO_REPLICA for one in by_replica}
        | {one.name: one.obstacle or waits.QUEUED for one in candidates}
        | {one.name: one.wait_in_line for one in line}
    )


def _preset_obstacle(view: NodeView, assignment: Assignment, entry: Entry) -> Wait | None:
    if view.paused is not None:
        return waits.paused(view.paused)
    if not assignment.preset.is_resolved:
        return waits.RESOLVING
    if assignment.preset.reference_wait:
        return assignment.preset.reference_wait
    is_asked_for = entry.awaits_follow_up or (assignment.recheck and assignment.recheck.of_both)
    return waits.SUSPECT_PRESET if view.trial(assignment.name).is_suspect and not is_asked_for else None


def _node_obstacle(view: NodeView, assignment: Assignment) -> Wait | None:
    node, spec = view.node, assignment.spec
    if node.cordoned:
        return waits.CORDONED
    if not node.ready:
        return waits.NOT_READY
    if spec.device_class_name and not view.claimable:
        return waits.NO_DRA_DRIVER
    if not spec.device_class_name and spec.resource_name not in node.devices:
        return waits.not_offered(view, spec.resource_name)
    return waits.SHARED_GPUS if view.shares(spec.resource_name) and not spec.test_shared_gpus else None


def _must_end(context: PlanContext, draft: DraftReport, running: Running, due: Collection[str]) -> bool:
    """Whether the running canary is to be ended, which is not an attempt."""
    view, hardware, spec = context.view, draft.hardware, context.assignments[running.preset].spec
    # A drain waits for it, and the GPU Operator fails a driver upgrade on it.
    if hardware.is_broken or hardware.doubt or not view.node.ready or view.node.cordoned:
        return True
    # A pod that waited for a GPU would start the moment that one came free, whatever the fleet's cap.
    is_blocked = running.replica is None and not has_room(view, spec, running.holding)
    return draft.progress.unscheduled and (is_blocked or running.preset not in due)


def _overtaking(
    context: PlanContext, draft: DraftReport, running: Running, line: list[_Candidate]
) -> tuple[NewCanary | None, Wait]:
    """A canary that can run while the running one finds no free GPU, and what to say of that one."""
    note, line = draft.progress.note, [one for one in line if not one.owed]
    if not draft.progress.waits_for_gpu:
        return None, note
    for other in line:
        if other.stand_in.replica:
            return NewCanary(other.assignment, other.stand_in.replica), note
        if other.name == running.preset:
            note = waits.with_objection(note, other.stand_in.objection)
    others = [one.assignment for one in line if one.has_room]
    return next(map(NewCanary, _needing_other_gpus(context, draft, running, others)), None), note


def _needing_other_gpus(
    context: PlanContext, draft: DraftReport, running: Running, others: list[Assignment]
) -> list[Assignment]:
    """Those that need fewer GPUs than the running canary or, once it has had its time, another resource."""
    spec = context.assignments[running.preset].spec
    # Where free GPUs are known, its wait is only for an earlier canary to end.
    width = running.holding.count if running.holding and context.view.in_use is None else spec.gpus
    resource = spec.resource_name
    smaller = [one for one in others if one.spec.resource_name == resource and one.spec.gpus < width]
    if draft.progress.look_again:
        return smaller
    # The node's other resources take turns, in a ring.
    rest = (one for one in others if one.spec.resource_name != resource)
    return smaller + sorted(rest, key=lambda one: (one.spec.resource_name < resource, one.spec.resource_name))
