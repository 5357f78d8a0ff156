"""A Preset's `pod`, laid over the chart's, as far as the chart allows."""

from collections.abc import Iterable

from gpuvet.base.schema import Json
from gpuvet.objects.preset import PodOptions
from gpuvet_controller.settings import CanarySettings

_OF_A_CONTAINER = {
    *("allowPrivilegeEscalation", "capabilities", "privileged", "procMount", "readOnlyRootFilesystem")
}


def not_allowed(canary: CanarySettings, own: PodOptions) -> str | None:
    if own.security_context and not canary.allow_security_context:
        return (
            "the chart does not allow spec.pod.securityContext. "
            "Set its canary.allowSecurityContext, or remove the field."
        )
    if own.service_account_name not in (None, canary.service_account_name, *canary.service_accounts):
        return (
            f"the chart does not allow the service account {own.service_account_name}. "
            "Add it to its canary.serviceAccounts, or remove spec.pod.serviceAccountName."
        )
    return None


def merged(canary: CanarySettings, own: PodOptions) -> PodOptions:
    defaults = canary.pod
    accounts = (own.service_account_name, defaults.service_account_name, canary.service_account_name)
    return PodOptions(
        volumes=last_wins((*defaults.volumes, *own.volumes), "name"),
        volume_mounts=last_wins((*defaults.volume_mounts, *own.volume_mounts), "mountPath"),
        resources=_resources(canary, own),
        tolerations=(*defaults.tolerations, *own.tolerations),
        image_pull_secrets=last_wins((*defaults.image_pull_secrets, *own.image_pull_secrets), "name"),
        runtime_class_name=own.runtime_class_name or defaults.runtime_class_name,
        labels=defaults.labels | own.labels,
        annotations=defaults.annotations | own.annotations,
        security_context=defaults.security_context | own.security_context,
        service_account_name=next(filter(None, accounts), None),
    )


def security_contexts(canary: CanarySettings, pod: PodOptions) -> tuple[Json, Json]:
    """The pod's and the engine container's. Each field goes where Kubernetes takes it."""
    given = pod.security_context
    of_the_pod = {key: value for key, value in given.items() if key not in _OF_A_CONTAINER}
    # The chart's defaults would otherwise contradict these, and the pod would never start.
    if given.get("runAsUser") == 0:
        of_the_pod = {"runAsNonRoot": False} | of_the_pod
    implied = {"allowPrivilegeEscalation": True} if given.get("privileged") else {}
    inherited = {key: value for key, value in canary.security_context.items() if key not in of_the_pod}
    own = {key: given[key] for key in given.keys() & _OF_A_CONTAINER}
    return canary.pod_security_context | of_the_pod, inherited | implied | own


def overlaid(default: object, own: object) -> object:
    return default | own if isinstance(default, dict) and isinstance(own, dict) else own or default


def last_wins(items: Iterable[Json], key: str) -> tuple[Json, ...]:
    return tuple({str(item.get(key)): item for item in items}.values())


def _resources(canary: CanarySettings, own: PodOptions) -> Json:
    kinds = canary.pod.resources.keys() | own.resources.keys()
    given = {kind: overlaid(canary.pod.resources.get(kind), own.resources.get(kind)) for kind in kinds}
    # A limit is also the request where there is none, and ours could be above it.
    limits = given.get("limits")
    limited = limits if isinstance(limits, dict) else {}
    usual = {name: amount for name, amount in canary.requests.items() if name not in limited}
    return given | {"requests": overlaid(usual, given.get("requests"))}
