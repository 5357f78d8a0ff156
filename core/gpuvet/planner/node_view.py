"""All that is known about one node, and what follows from it before any canary is considered."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from gpuvet.gpus.inventory import Inventory
from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node
from gpuvet.objects.selectors import has_labels
from gpuvet.planner.job_progress import CanaryJob, CanaryPod
from gpuvet.planner.policy import Policy
from gpuvet.planner.states import Standing
from gpuvet.records.causes import Cause, Wait
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.replica import Replica
from gpuvet.records.report import Report


@dataclass(frozen=True)
class NodeView:
    node: Node
    inventory: Inventory | None = None
    report: Report | None = None
    agent_is_running: bool = True
    jobs: Mapping[CanaryJob, Sequence[CanaryPod]] = field(default_factory=dict)
    outliers: Mapping[str, float | None] = field(default_factory=dict)
    """By preset, where the fleet has been compared: this node's distance from it, if that is too far."""
    replicas: Sequence[Replica] = ()
    paused: str | None = None
    """The operator's reason."""

    @property
    def is_labelled(self) -> bool:
        """Whether the agent has written both the inventory and the labels that Presets may select."""
        return (
            self.inventory is not None
            and self.node.labels.get(keys.CLAIM) == self.inventory.claim.status != "unknown"
        )

    def standing(self, in_grace: bool) -> Standing:
        inventory = self.inventory
        if inventory is None:
            blind = Wait("the agent has not reported this node's GPUs", Cause.NO_AGENT)
            return Standing(blind=blind, in_grace=in_grace)
        if inventory.claim.status == "mismatch":
            return Standing(mismatch=inventory.claim.reason)
        if inventory.has_lost_gpu:
            return Standing(lost=inventory.claim.reason)
        if inventory.claim.status == "unknown":
            return Standing(blind=Wait(inventory.claim.reason, Cause.GPU_UNREADABLE), in_grace=in_grace)
        if not self.agent_is_running:
            blind = Wait("gpuvet's agent is not running on this node, or cannot publish", Cause.NO_AGENT)
            return Standing(blind=blind, in_grace=in_grace)
        return Standing()

    def selecting(
        self, presets: Sequence[ResolvedPreset], now: datetime, policy: Policy
    ) -> Iterator[tuple[ResolvedPreset, datetime | None]]:
        """The presets that concern this node, each with the time since when a selected label is missing."""
        labels, entries = self.node.labels, self.report.presets if self.report else {}
        for preset in sorted(presets, key=lambda preset: preset.name):
            entry, wanted = entries.get(preset.name), preset.spec.node_selector
            # A node that no agent has seen may have no GPU at all, and is left alone unless it is named.
            is_named = (
                keys.PRESET_PREFIX + preset.name in labels
                or keys.ALLOW_PREFIX + preset.name in self.node.annotations
            )
            if not (self.inventory or entry or is_named) or not keys.is_valid(preset.name):
                continue
            is_newborn = is_named and self.node.has_taint(policy.startup_taint)
            if has_labels(labels, wanted):
                yield preset, None
            elif (entry or is_newborn) and self._lacks_only_what_may_return(wanted):
                since = (entry.unselected_since if entry else None) or now
                if now < since + policy.grace:
                    yield preset, since

    def _lacks_only_what_may_return(self, wanted: Mapping[str, str]) -> bool:
        labels = self.node.labels
        return all(
            labels[key] == value if key in labels else keys.may_vanish(key) for key, value in wanted.items()
        )
