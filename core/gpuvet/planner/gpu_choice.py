"""Which GPUs a canary takes, and when one is owed for the GPUs' own sake.

The device plugin cannot be asked for a certain GPU, so an untested one is reached by taking them all. A claim
can name its GPUs, and so takes the untested ones that are free.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpuvet.objects import labels as keys
from gpuvet.objects.preset import PresetSpec
from gpuvet.planner.assignment import Assignment
from gpuvet.planner.coverage import in_step, may_clear
from gpuvet.planner.node_view import NodeView
from gpuvet.records.causes import Cause
from gpuvet.records.report import Entry, GpuChoice, GpuRecord, Run

_MAY_BE_FROM_SIZE = (
    *(Cause.NO_POD, Cause.JOB_REJECTED, Cause.UNSCHEDULABLE),
    *(Cause.EVICTED, Cause.OUT_OF_MEMORY, Cause.TIMEOUT, Cause.NO_REPORT),
)
"""A quota or a limit may allow a Preset's own GPUs, and no more."""


def has_room(view: NodeView, spec: PresetSpec, holding: GpuChoice | None = None) -> bool:
    if not spec.device_class_name:
        return view.has_free(spec.resource_name, holding.count if holding else spec.gpus)
    if holding:
        return all(map(view.claimable.get, holding.uuids))
    return sum(view.claimable.values()) >= spec.gpus


def _is_settled(assignment: Assignment, run: Run | None) -> bool:
    """Whether the Preset may run here, and needs no canary for its own sake."""
    if not assignment.is_worth_testing:
        return False
    if run is None:
        return assignment.spec.test_by == "replica"
    return run.evidence.verdict == "pass" and not assignment.binding.change_since(run.tested_on)


@dataclass(frozen=True)
class GpuChooser:
    view: NodeView
    records: Sequence[GpuRecord]
    presets: Collection[str]
    """All that select the node."""
    needs_every_gpu: bool

    def owed(self, assignment: Assignment, entry: Entry) -> list[str]:
        """The GPUs that keep the label away, where nothing else calls for a canary of this Preset."""
        run, spec = entry.last_verdict, assignment.spec
        if not (
            (self._bad or self.needs_every_gpu) and _is_settled(assignment, run) and self._can_reach(spec)
        ):
            return []
        if self._bad:
            uuids = [one.uuid for one in self._bad if self._may_retest(one, assignment.name, run)]
        else:
            uuids = self._unproven(assignment) if spec.test_by == "job" else []
        return [uuid for uuid in uuids if uuid not in self._tried(spec, run)]

    @cached_property
    def _bad(self) -> list[GpuRecord]:
        return [one for one in self.records if one.is_bad and not one.absent]

    def _may_retest(self, gpu: GpuRecord, preset: str, run: Run | None) -> bool:
        if gpu.failure is None or not may_clear(gpu, preset, self.presets):
            return False
        # A pass from before the failure is no request to test that GPU again.
        return run.tested_at > gpu.failure.at if run else gpu.failure.preset == preset

    def _tried(self, spec: PresetSpec, run: Run | None) -> Sequence[str]:
        """Those that the run aimed at. A canary that cannot name its GPUs would otherwise run for ever."""
        # The device plugin withholds a GPU that it finds unhealthy, and may offer it again.
        offered = 0 if spec.device_class_name else self.view.node.allocatable.get(spec.resource_name, 0)
        return run.holding.uuids if run and run.holding and run.holding.count >= offered else ()

    def choose(self, assignment: Assignment, entry: Entry, owed: Collection[str]) -> GpuChoice | None:
        """None where the canary takes whichever GPUs it is given for one engine."""
        view, spec, error = self.view, assignment.spec, entry.last_error
        is_too_big = error and error.evidence.cause in _MAY_BE_FROM_SIZE and not error.evidence.gpus
        if (is_too_big and not owed) or not self._can_reach(spec):
            return None
        # A guard does not know which GPU it failed on.
        is_follow_up = entry.awaits_follow_up or entry.doubted_by
        wanted = [one.uuid for one in self._present()] if is_follow_up else self._unproven(assignment)
        if spec.device_class_name:
            return self._claim(spec, wanted, owed)
        count = view.node.allocatable.get(spec.resource_name, 0)
        is_idle = view.in_use is not None and not view.would_displace
        if wanted and count >= spec.gpus and (is_idle or owed) and view.has_free(spec.resource_name, count):
            return GpuChoice(count=count, uuids=tuple(wanted))
        return None

    def _claim(self, spec: PresetSpec, wanted: Sequence[str], owed: Collection[str]) -> GpuChoice | None:
        free = [one.uuid for one in self._present() if self.view.claimable.get(one.uuid)]
        chosen = [uuid for uuid in free if uuid in wanted]
        if len(free) < spec.gpus or not any(uuid in (owed or wanted) for uuid in chosen):
            return None
        chosen += [uuid for uuid in free if uuid not in wanted][: max(spec.gpus - len(chosen), 0)]
        return GpuChoice(count=len(chosen), uuids=tuple(chosen))

    def _can_reach(self, spec: PresetSpec) -> bool:
        """A slice or a share does not say which GPU it is on."""
        inventory = self.view.inventory
        if inventory is None or any(gpu.mig_enabled for gpu in inventory.gpus):
            return False
        return spec.resource_name == keys.WHOLE_GPU and not self.view.shares(spec.resource_name)

    def _present(self) -> list[GpuRecord]:
        return [one for one in self.records or in_step((), self.view.inventory) if not one.absent]

    def _unproven(self, assignment: Assignment) -> list[str]:
        return [
            one.uuid
            for one in self._present()
            if not one.has_passed(assignment.binding.driver)
            or any(failure.preset == assignment.name for failure in one.failures)
        ]
