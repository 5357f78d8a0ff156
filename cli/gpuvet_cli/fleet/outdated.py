"""Whether a node's report has caught up with its Presets and its hardware.

Just after an edit or a `recheck`, a report still shows the old verdict, with nothing in it to say so.
"""

from datetime import datetime

from gpuvet.gpus.catalog import Catalog
from gpuvet.objects import labels as keys
from gpuvet.planner.assignment import Assigner
from gpuvet.planner.node_view import NodeView
from gpuvet.records.allowance import allowance_on
from gpuvet.records.binding import Change, hardware_binding
from gpuvet.records.causes import Cause
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import Entry
from gpuvet_cli.fleet.replicas import is_vacant
from gpuvet_cli.fleet.trials import is_counted, suspicion


class Lag:
    def __init__(self, view: NodeView, catalog: Catalog, now: datetime) -> None:
        self._view, self._now = view, now
        self._seeing = Assigner(view.node, view.inventory, catalog, view.report)
        self._blind = Assigner(view.node, None, catalog, view.report)
        self._hardware = hardware_binding(view.inventory, view.node.labels).model_dump(exclude_defaults=True)

    def will_change(self, preset: ResolvedPreset, entry: Entry) -> bool:
        """Whether the controller still owes this entry a verdict, or the node its label."""
        needs_replica = is_vacant(entry) and preset.spec.test_by == "replica"
        if self._view.node.labels.get(keys.PRESET_PREFIX + preset.name) != entry.state:
            return True
        is_stopped = _is_stopped(entry)
        if entry.state == "pending" and not (needs_replica or is_stopped):
            return True
        if entry.allowance != allowance_on(self._view.node, preset.name, self._now):
            return True
        if entry.cause == Cause.ALLOWED:
            return False
        hardware = self._view.hardware_state(in_grace=False)
        if hardware.mismatch or entry.cause == Cause.CLAIM_MISMATCH:
            return not (hardware.mismatch and entry.cause == Cause.CLAIM_MISMATCH)
        if hardware.lost:
            return entry.state == "eligible"
        if hardware.doubt:
            return entry.cause != Cause.GPU_UNREADABLE
        if preset.problem or preset.status.problem:
            is_edited = preset.status.observed_generation not in (None, preset.generation)
            return is_edited or is_stopped or (entry.state == "eligible" and not entry.stale)
        if entry.cause == Cause.BAD_GPU and entry.wait:
            return entry.wait in (Cause.TESTING, Cause.QUEUED, Cause.RESOLVING)
        if is_stopped:
            return not self._stays_stopped(preset, entry)
        if entry.cause == Cause.TOO_MANY_PRESETS:
            return False
        return not preset.is_resolved or (not needs_replica and self._is_outdated(preset, entry))

    def _stays_stopped(self, preset: ResolvedPreset, entry: Entry) -> bool:
        """No run says which version of the Preset was stopped, so its status has to."""
        seen, report = self._seeing.assign(preset, entry.override), self._view.report
        heard = (report.rechecks or {}).get(preset.name) if report else None
        if seen.recheck != heard or not is_counted(preset):
            return False
        if entry.wait == Cause.SUSPECT_PRESET:
            return suspicion(preset) is not None
        run = entry.last_verdict
        return run is not None and seen.binding.change_since(run.tested_on) is Change.SETTINGS

    def _is_outdated(self, preset: ResolvedPreset, entry: Entry) -> bool:
        if Cause.REFERENCE_FAILED in (entry.cause, entry.wait):
            return preset.reference_failure is None
        seen = self._seeing.assign(preset, entry.override)
        if entry.cause == Cause.INVALID_PRESET or (entry.stale and not entry.last_error):
            return not seen.problem
        if seen.override and seen.override.class_ != entry.override:
            return True
        run = entry.last_error or entry.last_verdict
        if run is None:
            is_comparable = entry.state == "refused" and bool(seen.override) == bool(entry.override)
            return is_comparable and seen.fit is not None and seen.fit.worth_testing
        # The controller's catalog may know more products than ours, so its choice of override stands.
        binding = self._blind.assign(preset, entry.override).binding.model_copy(update=self._hardware)
        return bool(binding.change_since(run.tested_on))


def _is_stopped(entry: Entry) -> bool:
    """Whether a failure on other nodes keeps it from a verdict until somebody acts.

    Once a failed edit has stopped the rollout, the old pods keep the GPUs that a retest would need.
    """
    is_stuck = entry.cause == Cause.EDIT_FAILED and entry.wait in (Cause.NO_FREE_GPU, Cause.NO_REPLICA)
    return is_stuck or entry.wait == Cause.SUSPECT_PRESET
