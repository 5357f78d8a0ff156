"""The Services that select a workload's pods, and the headless one by which its guards count each other."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gpuvet.base.schema import Json
from gpuvet.containers.resources import named_ports, port_in
from gpuvet.containers.served import Served
from gpuvet.objects.labels import GROUP
from gpuvet.objects.selectors import has_labels
from gpuvet.records import guard
from gpuvet_cli.files.manifests import CORE, Manifest, Manifests
from gpuvet_cli.protecting import annotations
from gpuvet_cli.stacks.templates import Template, containers_of, labels_of

PEERS_LABEL = f"{GROUP}/peers"
"""A workload's own labels may also be on its workers, or on another workload's pods. This one is not."""


@dataclass(frozen=True)
class Peers:
    host: str = ""
    """It has no namespace, so it is found on the pod's search path wherever the workload is applied."""
    service: Json | None = None
    labels: Json = field(default_factory=dict)
    warning: str = ""


def peers_of(template: Template, port: int) -> Peers:
    owner = template.owner
    if (stated := annotations.PEERS.of(template)) or (owner.group, owner.kind) == (CORE, "Pod"):
        return Peers(stated)
    if reason := _why_no_peers(template):
        return Peers(
            warning=f"{reason}, so each replica counts as the only one, and leaves only if its plainest "
            f"answers are wrong; name a headless Service in the pod annotation {annotations.PEERS.name}"
        )
    identity = repr((owner.group, owner.kind, owner.name, template.spec_at))
    stem = "-".join(re.findall("[a-z0-9]+", owner.name.lower()[:40]))
    name = f"gpuvet-{stem}-{hashlib.sha256(identity.encode()).hexdigest()[:6]}"
    # With none of the workload's labels or port names, it is of no interest to a ServiceMonitor.
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name} | ({"namespace": owner.namespace} if owner.namespace else {}),
        "spec": {
            "clusterIP": "None",
            "selector": {PEERS_LABEL: name},
            # A mesh carries a request to a pod's address only on a port that is declared, and as plain TCP.
            "ports": [{"name": f"tcp-{guard.PORT_NAME}", "port": port}],
        },
    }
    return Peers(name, service, {PEERS_LABEL: name})


def selecting(template: Template, files: Manifests) -> list[Manifest]:
    """The user's own Services for these pods."""
    namespace, labels = template.owner.namespace, labels_of(template)
    return [
        service
        for service in files.of(CORE, "Service")
        if (not namespace or service.namespace in ("", namespace))
        and (wanted := service.spec["selector"].text_map())
        and PEERS_LABEL not in wanted
        and has_labels(labels, wanted)
    ]


def targets_of(service: Manifest, named: Mapping[str, int]) -> list[int]:
    """0 stands for a port whose name is not in `named`."""
    targets = ((port["targetPort"] or port["port"]).word() for port in service.spec["ports"].each())
    return [port_in(target) or named.get(target, 0) for target in targets]


def engine_port(template: Template, engine: Served, files: Manifests) -> int:
    """Where the container does not show it, a Service knows better than the server's default. 0 if unsure."""
    has_sidecars = any(
        c["name"].word() != engine.container["name"].word()
        and (c not in template.spec["initContainers"].each() or c["restartPolicy"])
        for c in containers_of(template)
    )
    if engine.shows_port or template.port or has_sidecars:
        return engine.port
    # A headless Service often has a port only for form's sake.
    balanced = (one for one in selecting(template, files) if one.spec.json().get("clusterIP") != "None")
    named = {name: port for name, port in named_ports(engine.container).items() if "metrics" not in name}
    targets = {port for service in balanced for port in targets_of(service, named) if port}
    if not targets or engine.port in targets:
        return engine.port
    return targets.pop() if len(targets) == 1 else 0


def _why_no_peers(template: Template) -> str | None:
    policy = template.spec["dnsPolicy"].word() or "ClusterFirst"
    if policy in ("Default", "None") or (policy == "ClusterFirst" and template.spec["hostNetwork"].is_true()):
        return "its dnsPolicy does not look up the cluster's Services"
    if template.labels_workers:
        return "no label is known to tell its leaders from its workers"
    if not template.owner.fields.at("metadata.name"):
        return "it has no name of its own"
    return None
