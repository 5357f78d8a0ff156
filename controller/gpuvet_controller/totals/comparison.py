"""Comparing the fingerprints of each Preset's nodes, and telling a node when it becomes the odd one."""

import threading
from collections import defaultdict
from collections.abc import Callable

from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import Report
from gpuvet_controller.totals.outliers import NodeSketch, distances_from_fleet, sample_of


class FleetComparison:
    def __init__(self, wake_preset: Callable[[str], None], wake_node: Callable[[str], None]) -> None:
        self._wake_preset, self._wake_node = wake_preset, wake_node
        self._lock = threading.Lock()
        self._samples: dict[str, dict[str, NodeSketch]] = defaultdict(dict)
        self._reported: dict[str, set[str]] = defaultdict(set)
        self._outliers: dict[str, dict[str, float]] = {}
        self.distances: dict[str, dict[str, float]] = {}
        """By preset and node."""

    def observe(self, node: str, report: Report) -> None:
        with self._lock:
            for preset in self._samples.keys() | report.presets.keys():
                entry = report.presets.get(preset)
                sample, samples = sample_of(entry) if entry else None, self._samples[preset]
                if entry and entry.differs_from_fleet is not None:
                    self._reported[preset].add(node)
                if samples.pop(node, None) != sample:
                    self._wake_preset(preset)
                if sample:
                    samples[node] = sample

    def compare(self, preset: ResolvedPreset) -> None:
        with self._lock:
            samples, reported = dict(self._samples[preset.name]), self._reported.pop(preset.name, set())
        distances = self.distances[preset.name] = distances_from_fleet(samples)
        # A pinned reference has judged these nodes already, and by a better standard.
        unjudged = {} if preset.spec.reference or preset.computed_reference else distances
        before = self._outliers.get(preset.name, {})
        after = {node: far for node, far in unjudged.items() if far > samples[node].tolerance}
        self._outliers[preset.name] = after
        for node in reported | {node for node, _ in before.items() ^ after.items()}:
            self._wake_node(node)

    def forget(self, preset: str) -> None:
        with self._lock:
            for table in (self._samples, self._reported, self._outliers, self.distances):
                table.pop(preset, None)

    def outliers_on(self, node: str) -> dict[str, float | None]:
        """For each preset that has been compared, the node's distance if it is too far."""
        return {preset: nodes.get(node) for preset, nodes in self._outliers.copy().items()}
