"""The little of a user's Pod that says where it may run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node
from gpuvet.objects.selectors import NO_NODE, Expression

_SIGNS = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}


@dataclass(frozen=True)
class Workload:
    namespace: str
    name: str
    terms: Sequence[Sequence[Expression]] = ((),)
    """A node must meet all of any one. The nodeSelector is part of each."""
    tolerations: Sequence[Mapping[str, str]] = ()
    devices: frozenset[str] = frozenset()
    phase: str = "Pending"
    node: str | None = None
    scheduler_message: str | None = None
    waiting: str | None = None
    """Why a container has not started, once the pod is bound."""

    def unmet_on(self, node: Node) -> list[Expression]:
        """What the node lacks for the term that it comes closest to, counting gpuvet's labels last."""
        unmet = ([need for need in term if not need.holds(node.labels, node.name)] for term in self.terms)
        return min(unmet, key=lambda needs: (sum(not is_gpuvets(need) for need in needs), len(needs)))

    def repelling_taints(self, node: Node) -> list[str]:
        return [
            taint["key"]
            for taint in node.taints
            if taint.get("effect") != "PreferNoSchedule"
            and not any(_tolerates(toleration, taint) for toleration in self.tolerations)
        ]


def is_gpuvets(need: Expression) -> bool:
    return f".{need.key.partition('/')[0]}".endswith(f".{keys.GROUP}") and need.key != keys.CLAIMED_CLASS


def spell(need: Expression) -> str:
    """As `kubectl get -l` takes it."""
    if need == NO_NODE:
        return "a node affinity term that is not empty"
    if need.operator in ("Exists", "DoesNotExist"):
        return need.key if need.operator == "Exists" else f"!{need.key}"
    if len(need.values) == 1 and need.operator in _SIGNS:
        return f"{need.key}{_SIGNS[need.operator]}{need.values[0]}"
    return f"{need.key} {need.operator.lower()} ({', '.join(need.values)})"


def _tolerates(toleration: Mapping[str, str], taint: Mapping[str, str]) -> bool:
    return (
        toleration.get("effect") in (None, "", taint.get("effect"))
        and toleration.get("key") in (None, "", taint["key"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )
