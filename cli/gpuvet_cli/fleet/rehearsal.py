"""What a recheck would do to the labels, as the controller's own planner works it out."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from gpuvet.base.schema import Model
from gpuvet.gpus.catalog import load_catalog
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects import labels as keys
from gpuvet.planner.node_view import NodeView
from gpuvet.planner.plan import plan
from gpuvet.planner.policy import Policy
from gpuvet.records.preset_status import ResolvedPreset


class Rehearsal(Model):
    preset: str | None
    nodes: tuple[str, ...] | None = None
    """Those that were named."""
    moved: bool = False
    pinned_commit: str | None = None
    head_commit: str | None = None
    """Absent where the recheck would not ask the Hub."""
    would_lose_label: int = 0
    losing_nodes: tuple[str, ...] = ()
    reason: str


def losing_nodes(
    views: Iterable[NodeView], preset: ResolvedPreset, head: Checkpoint, now: datetime, policy: Policy
) -> tuple[str, ...]:
    """The nodes that are eligible now, and would not be with `head` pinned."""
    status = preset.status.model_copy(update={"commit": head.commit, "checkpoint": head})
    moved, key = [replace(preset, status=status)], keys.PRESET_PREFIX + preset.name
    eligible = (view for view in views if view.node.labels.get(key) == "eligible")
    return tuple(
        view.node.name
        for view in eligible
        if plan(view, moved, now, policy, load_catalog()).labels.get(key) != "eligible"
    )
