"""The refusal in a Preset's status, from which the chart's admission policy denies a service.

A refusal expires unless it is renewed, so that nothing is blocked for long after gpuvet stops.
"""

from datetime import datetime, timedelta

from gpuvet.base.text import printable, shorten
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.target import Target, target_of_instance_type
from gpuvet.kube.objects import content
from gpuvet.models.sources import LocalSource, PvcSource
from gpuvet.records.preset_status import Refusal, ResolvedPreset
from gpuvet.records.report import State
from gpuvet_controller.reconcile.refusal import Place, names_of, refusing_types, why_nowhere
from gpuvet_controller.settings import ControllerSettings
from gpuvet_controller.totals.fleet import Fleet
from gpuvet_controller.watching.cluster import Cluster

_RENEWALS_PER_LIFETIME = 3


class Admission:
    def __init__(self, cluster: Cluster, fleet: Fleet, settings: ControllerSettings) -> None:
        self._cluster, self._fleet, self._settings = cluster, fleet, settings
        self._catalog = load_catalog()
        self._lifetime = timedelta(seconds=settings.admission.valid_seconds)
        self.renew_after = self._lifetime / _RENEWALS_PER_LIFETIME

    def refusal(self, preset: ResolvedPreset, now: datetime) -> Refusal | None:
        names, reason = names_of(preset), self._why_nowhere(preset)
        # A service does not say which Preset it means, so one that can run anywhere lets it in.
        others = (other for other in self._cluster.presets.values() if other.name != preset.name)
        if not reason or not all(self._why_nowhere(o) for o in others if set(names_of(o)) & set(names)):
            return None
        is_namespaced = isinstance(preset.source, PvcSource | LocalSource)
        refusal = Refusal(
            message=shorten(
                printable(f"no node or declared pool can serve Preset {preset.name}. {reason}"), 900
            ),
            models=names,
            namespace=preset.namespace if is_namespaced else None,
            instance_types=refusing_types(preset, [*self._nodes(preset), *self._pools()], self._catalog),
            valid_until=now + self._lifetime,
        )
        old = preset.status.refusal
        is_fresh = old and old.valid_until > refusal.valid_until - self.renew_after
        if old and is_fresh and old == refusal.model_copy(update={"valid_until": old.valid_until}):
            return old
        return refusal

    def _why_nowhere(self, preset: ResolvedPreset) -> str | None:
        counts = self._fleet.counts(preset.name)
        if counts.eligible or counts.pending or counts.error:
            return None
        return why_nowhere(preset, self._nodes(preset), self._pools(), self._catalog)

    def _nodes(self, preset: ResolvedPreset) -> list[Place]:
        kinds: dict[tuple[Target | None, State | None], str] = {}
        for name, summary in sorted(self._fleet.nodes().items()):
            if summary.claim or summary.states:
                kinds.setdefault((summary.target, summary.states.get(preset.name)), name)
        nodes = [Place(target, state, self._reason(node, preset)) for (target, state), node in kinds.items()]
        return sorted(nodes, key=lambda place: place.state is None)

    def _reason(self, name: str, preset: ResolvedPreset) -> str:
        node = self._cluster.nodes.get(name)
        report = content(self._cluster.reports.get(name), node) if node else None
        entry = report.presets.get(preset.name) if report else None
        return f"On {name}: {entry.reason}" if entry and entry.state in ("refused", "failed") else ""

    def _pools(self) -> list[Place]:
        provisioned = self._cluster.node_pools.values() if self._cluster.node_pools else []
        names = {kind.name for pool in provisioned for kind in pool.instance_types}
        places = [
            Place(target_of_instance_type(name, self._catalog) if self._catalog.instance_type(name) else None)
            for name in sorted(names.union(self._settings.admission.pools))
        ]
        return places + [Place(None) for pool in provisioned if pool.has_unknown_gpus]
