"""Taking gpuvet's marks off a cluster."""

from datetime import datetime
from http import HTTPStatus

from gpuvet.base.schema import Json, Model
from gpuvet.kube.client import ApiError, Client
from gpuvet.kube.objects import content, lifting, node_from, stored_from
from gpuvet.kube.resources import JOBS, NODES, PODS, REPORTS
from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node
from gpuvet.objects.selectors import Affinity
from gpuvet.records.allowance import allowance_in
from gpuvet.records.guard import ALLOW_ANNOTATION
from gpuvet.records.report import Report
from gpuvet_cli.cluster.overrides import annotate

_TRIES = 10


class Cleaned(Model):
    untainted: tuple[str, ...]
    unlabelled: tuple[str, ...]
    dependent_pods: tuple[str, ...]
    jobs: tuple[str, ...]
    refused: dict[str, str]
    """Why each node or pod that could not be changed was not."""
    ended_overrides: tuple[str, ...] = ()
    """The pods that lose an annotation of `gpuvet allow` whose time is over."""


def clean_up(client: Client, taint: str, *, labels: bool, dry_run: bool) -> Cleaned:
    pods, ended = [], []
    for pod in client.list(PODS):
        if _depends(pod):
            pods.append(_name_of(pod))
        if labels and _has_ended_override(pod, client.now()):
            ended.append(pod)
    untainted, unlabelled, refused = [], [], {}
    for node in map(node_from, list(client.list(NODES))):
        if _removals(client, node, taint, labels):
            unlabelled.append(node.name)
        if node.has_taint(taint):
            untainted.append(node.name)
        try:
            if not dry_run:
                _clean(client, node, taint, labels)
        except ApiError as error:
            refused[node.name] = str(error)
    for pod in () if dry_run else ended:
        try:
            annotate(client, pod, None)
        except ApiError as error:
            refused[_name_of(pod)] = str(error)
    # A Job that waits for a GPU would otherwise take one, long after anything reads its result.
    selector = keys.component_selector("canary")
    jobs = [job["metadata"] for job in client.list(JOBS, labelSelector=selector)]
    for job in () if dry_run else jobs:
        client.delete(JOBS, job["name"], job["namespace"])
    return Cleaned(
        untainted=tuple(untainted),
        unlabelled=tuple(unlabelled),
        dependent_pods=tuple(pods),
        jobs=tuple(f"{job['namespace']}/{job['name']}" for job in jobs),
        refused=refused,
        ended_overrides=tuple(map(_name_of, ended)),
    )


def _clean(client: Client, node: Node, taint: str, labels: bool) -> None:
    for tries_left in reversed(range(_TRIES)):
        removals = _removals(client, node, taint, labels)
        try:
            if removals or node.has_taint(taint):
                client.patch(NODES, node.name, lifting(node, taint, removals))
            return
        except ApiError as error:
            if error.status not in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND) or not tries_left:
                raise
        if (item := client.get(NODES, node.name)) is None:
            return
        node = node_from(item)


def _removals(client: Client, node: Node, taint: str, labels: bool) -> dict[str, None]:
    if labels:
        return dict.fromkeys(filter(_is_ours, node.labels))
    if not node.has_taint(taint):
        return {}
    # Lifting the taint must not turn an autoscaler's promise into a verdict.
    item = client.get(REPORTS, node.name)
    report = content(stored_from(Report, item) if item else None, node) or Report()
    earned = {name for name, entry in report.presets.items() if entry.state == "eligible"}
    return dict.fromkeys(keys.PRESET_PREFIX + name for name in keys.eligible_for(node.labels) - earned)


def _name_of(pod: Json) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _has_ended_override(pod: Json, now: datetime) -> bool:
    """One that is in force stays, since guards outlive an uninstall and it may be keeping a service up."""
    text = pod["metadata"].get("annotations", {}).get(ALLOW_ANNOTATION)
    return text is not None and allowance_in(text, now) is None


def _is_ours(key: str) -> bool:
    return keys.is_a_verdict(key) or keys.is_the_agents(key)


def _depends(pod: Json) -> bool:
    spec = pod["spec"]
    selected = {*spec.get("nodeSelector", {}), *Affinity.model_validate(spec.get("affinity", {})).keys()}
    return pod.get("status", {}).get("phase") not in ("Succeeded", "Failed") and any(map(_is_ours, selected))
