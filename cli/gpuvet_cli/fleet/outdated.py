"""Whether a node's report has caught up with its Presets and its hardware.

Just after an edit or a `recheck`, a report still shows the old verdict, with nothing in it to say so.
"""

from datetime import datetime

from gpuvet.gpus.catalog import Catalog
from gpuvet.objects import labels as keys
from gpuvet.planner.assignment import Assigner
from gpuvet.planner.node_view import NodeView
from gpuvet.records.allowance import allowance_on
from gpuvet.records.binding import hardware_binding
from gpuvet.records.causes import Cause
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import Entry
from gpuvet_cli.fleet.replicas import is_vacant


class Lag:
    def __init__(self, view: NodeView, catalog: Catalog, now: datetime) -> None:
        self._view, self._now = view, now
        self._seeing = Assigner(view.node, view.inventory, catalog)
        self._blind = Assigner(view.node, None, catalog)
        self._hardware = hardware_binding(view.inventory).model_dump(exclude_defaults=True)

    def will_change(self, preset: ResolvedPreset, entry: Entry) -> bool:
        """Whether the controller still owes this entry a verdict, or the node its label."""
        needs_replica = is_vacant(entry) and preset.spec.test_by == "replica"
        if (entry.state == "pending" and not needs_replica) or self._view.node.labels.get(
            keys.PRESET_PREFIX + preset.name
        ) != entry.state:
            return True
        if entry.allowance != allowance_on(self._view.node, preset.name, self._now):
            return True
        if entry.cause == Cause.ALLOWED:
            return False
        standing = self._view.standing(in_grace=False)
        if standing.mismatch or entry.cause == Cause.CLAIM_MISMATCH:
            return not (standing.mismatch and entry.cause == Cause.CLAIM_MISMATCH)
        if standing.lost:
            return entry.state == "eligible"
        if preset.problem or preset.status.problem:
            return entry.state == "eligible" and not entry.stale
        return not preset.is_resolved or (not needs_replica and self._is_outdated(preset, entry))

    def _is_outdated(self, preset: ResolvedPreset, entry: Entry) -> bool:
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
