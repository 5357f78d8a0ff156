"""A user's Pod, read for where it may run."""

from gpuvet.base.errors import BadInput
from gpuvet.base.schema import Json
from gpuvet.kube.client import Client, Resource
from gpuvet.kube.objects import condition
from gpuvet.objects import labels as keys
from gpuvet.objects.selectors import Affinity, Expression
from gpuvet_cli.cluster.lookup import explaining
from gpuvet_cli.fleet.workload import Workload, spell


def read_named(client: Client, resource: Resource, namespace: str, name: str) -> Json:
    with explaining(resource):
        is_valid = keys.is_object_name(name) and keys.is_object_name(namespace)
        item = client.get(resource, name, namespace) if is_valid else None
    if item is None:
        kind = resource.kind.lower()
        raise BadInput(f"there is no {kind} {name} in the namespace {namespace}", fix="name another with -n")
    return item


def is_alive(pod: Json) -> bool:
    has_ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return not has_ended and "deletionTimestamp" not in pod["metadata"]


def selector_text(selector: object) -> str:
    """A LabelSelector, or a Service's plain labels, as `kubectl get -l` takes it. Empty for anything else."""
    if not isinstance(selector, dict):
        return ""
    is_plain = all(isinstance(value, str) for value in selector.values())
    equal = (
        f"{key}={value}" for key, value in (selector if is_plain else selector.get("matchLabels", {})).items()
    )
    others = (spell(Expression.model_validate(each)) for each in selector.get("matchExpressions", ()))
    return ",".join((*equal, *others))


def workload_from(item: Json) -> Workload:
    spec, status = item["spec"], item.get("status", {})
    affinity = Affinity.model_validate(spec.get("affinity") or {})
    limits = (container.get("resources", {}).get("limits", {}) for container in spec["containers"])
    containers = (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
    waiting: Json = next(filter(None, (each.get("state", {}).get("waiting") for each in containers)), {})
    return Workload(
        namespace=item["metadata"]["namespace"],
        name=item["metadata"]["name"],
        terms=affinity.with_selector(spec.get("nodeSelector") or {}),
        tolerations=spec.get("tolerations", ()),
        devices=frozenset(key for each in limits for key, n in each.items() if "/" in key and str(n) != "0"),
        phase=status.get("phase", "Pending"),
        node=spec.get("nodeName"),
        scheduler_message=condition(item, "PodScheduled").get("message"),
        waiting=": ".join(filter(None, (waiting.get("reason"), waiting.get("message")))) or None,
    )
