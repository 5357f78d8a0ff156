"""A node that an autoscaler labelled `eligible` in advance, while a startup taint holds pods off.

The promised labels are left alone meanwhile: Karpenter reads them, and would launch another node if one
vanished. The wait always ends, since a node that keeps its taint is a paid GPU that nothing can use.
"""

from collections.abc import Mapping
from datetime import datetime

from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node
from gpuvet.planner.policy import Policy
from gpuvet.records.causes import Cause
from gpuvet.records.report import Birth, Entry

_NOT_YET_LABELLED = "karpenter.sh/unregistered"
"""Karpenter copies a pool's labels onto the node, and then lifts this taint."""


def promises(node: Node, birth: Birth | None, policy: Policy) -> frozenset[str]:
    """The presets whose `eligible` label stands in front of its verdict."""
    if not node.has_taint(policy.startup_taint) or (birth and birth.outcome):
        return frozenset()
    return keys.eligible_for(node.labels)


def next_stage(
    node: Node,
    birth: Birth | None,
    entries: Mapping[str, Entry],
    is_seen: bool,
    now: datetime,
    policy: Policy,
) -> Birth | None:
    """`is_seen` says whether the agent has described the node. An `error` is retried until the deadline."""
    if birth and birth.outcome:
        return birth
    if not node.has_taint(policy.startup_taint):
        return None
    since = birth.held_since if birth else now
    promised = (entries.get(name) for name in promises(node, birth, policy))
    # No replica can land until the taint is lifted.
    states = {e.state if e else None for e in promised if not (e and e.wait == Cause.NO_REPLICA)}
    if is_seen and not node.has_taint(_NOT_YET_LABELLED) and not states & {"pending", "error"}:
        return Birth(held_since=since, outcome="passed" if states <= {"eligible"} else "failed")
    return Birth(held_since=since, outcome="deadline" if now >= since + policy.startup_deadline else None)
