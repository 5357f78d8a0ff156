"""An operator's override of guards: an annotation on each pod, which its guard reads through a volume.

The pod template is left alone, since a change to it would replace the pods.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from http import HTTPStatus

from gpuvet.base.schema import Json
from gpuvet.kube.client import ApiError, Client
from gpuvet.kube.replicas import server_in
from gpuvet.kube.resources import PODS
from gpuvet.records.allowance import Allowance
from gpuvet.records.guard import ALLOW_ANNOTATION
from gpuvet_cli.cluster.kinds import Kinds
from gpuvet_cli.cluster.lookup import explaining
from gpuvet_cli.cluster.workloads import is_alive, read_named, selector_text


@dataclass
class Overridden:
    """The pods' names, by what became of each."""

    changed: list[str] = field(default_factory=list)
    too_old: list[str] = field(default_factory=list)
    """Their guards gate, and are not given the annotation."""
    ungated: list[str] = field(default_factory=list)
    """No guard decides whether they are Ready."""
    refused: dict[str, str] = field(default_factory=dict)


def override(client: Client, pods: Sequence[Json], allowance: Allowance | None) -> Overridden:
    """With no allowance, it ends those that there are."""
    done = Overridden()
    for pod in pods:
        name, replica = pod["metadata"]["name"], server_in(pod)
        guard = replica.guard if replica else None
        if allowance and not (guard and guard.gates):
            done.ungated.append(name)
        elif allowance and guard and not guard.reads_override:
            done.too_old.append(name)
        elif allowance or ALLOW_ANNOTATION in pod["metadata"].get("annotations", {}):
            try:
                annotate(client, pod, allowance)
            except ApiError as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    done.refused[name] = str(error)
            else:
                done.changed.append(name)
    return done


def annotate(client: Client, pod: Json, allowance: Allowance | None) -> None:
    changes = {"metadata": {"annotations": {ALLOW_ANNOTATION: allowance and json.dumps(allowance.to_json())}}}
    client.patch(PODS, pod["metadata"]["name"], changes, pod["metadata"]["namespace"])


def pods_selected(client: Client, namespace: str, selector: str) -> list[Json]:
    with explaining(PODS):
        return list(filter(is_alive, client.list(PODS, namespace, labelSelector=selector)))


def pods_of(client: Client, namespace: str, kind: str, name: str) -> list[Json]:
    """Those that it owns, at any remove. An object that makes no pods, such as a Service, selects them."""
    kinds = Kinds(client)
    resource = kinds.named(kind)
    item = read_named(client, resource, namespace, name)
    if resource == PODS:
        return [item]
    owners = _Owners(client, kinds, namespace, item["metadata"]["uid"])
    owned = [pod for pod in pods_selected(client, namespace, "") if owners.lead_to_it(pod)]
    spec = item.get("spec", {})
    # Two Deployments' selectors may overlap, so a selector is the last resort.
    if owned or ("template" in spec and not owners.was_refused):
        return owned
    selector = selector_text(spec.get("selector"))
    return pods_selected(client, namespace, selector) if selector else []


class _Owners:
    """Follows owner references towards one object, reading each owner once."""

    def __init__(self, client: Client, kinds: Kinds, namespace: str, uid: str) -> None:
        self._client, self._kinds, self._namespace = client, kinds, namespace
        self._known = {uid: True}
        self.was_refused = False

    def lead_to_it(self, item: Json) -> bool:
        return any(map(self._is_below_it, item["metadata"].get("ownerReferences", ())))

    def _is_below_it(self, reference: Json) -> bool:
        if (uid := reference["uid"]) not in self._known:
            # References may form a ring.
            self._known[uid] = False
            try:
                resource = self._kinds.of(reference)
                owner = self._client.get(resource, reference["name"], self._namespace) if resource else None
            except ApiError:
                self.was_refused, owner = True, None
            self._known[uid] = bool(owner and owner["metadata"]["uid"] == uid and self.lead_to_it(owner))
        return self._known[uid]
