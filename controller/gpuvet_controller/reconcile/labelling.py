"""Bringing a Node's labels, startup taint and condition into line with a plan."""

from datetime import datetime

from gpuvet.base.schema import Json
from gpuvet.kube.objects import lifting
from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node
from gpuvet.planner.plan import Plan
from gpuvet.planner.policy import Policy


def node_patch(node: Node, planned: Plan, policy: Policy) -> Json | None:
    """One patch, so that the scheduler never sees an untainted node with a label that it has not earned."""
    changes = keys.changes(node.labels, planned.labels, keys.is_a_verdict)
    if planned.lift_taint:
        return lifting(node, policy.startup_taint, changes)
    if not changes:
        return None
    metadata: Json = {"uid": node.uid, "labels": changes}
    if node.has_taint(policy.startup_taint):
        # An autoscaler may be writing its promises at this very moment.
        metadata["resourceVersion"] = node.resource_version
    return {"metadata": metadata}


def condition(node: Node, planned: Plan, policy: Policy, now: datetime) -> Json | None:
    if not policy.node_condition or planned.vetted in (None, node.vetted):
        return None
    reason, message = ("Vetted", "every preset label is backed by a report")
    if not planned.vetted:
        reason, message = "AwaitingVerdict", "the presets that the node was born with are being tested"
    return {
        "type": keys.VETTED,
        "status": str(planned.vetted),
        "reason": reason,
        "message": message,
        "lastTransitionTime": now.isoformat(),
        "lastHeartbeatTime": now.isoformat(),
    }
