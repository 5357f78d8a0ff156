"""Deployments, and any other object that holds a whole pod template."""

from collections.abc import Iterator

from gpuvet.objects import labels as keys
from gpuvet.stacks import giantswarm, kaito, kserve, ome_runtimes, pods
from gpuvet.stacks.draft import Draft
from gpuvet.stacks.manifests import Manifest, Manifests
from gpuvet.stacks.serving import serving_in
from gpuvet.stacks.templates import Template, templates_of

_READ_ELSEWHERE = (keys.GROUP, kaito.GROUP, kserve.GROUP, ome_runtimes.GROUP, giantswarm.GROUP)


def drafts(files: Manifests) -> Iterator[Draft]:
    present = {(manifest.kind, manifest.namespace, manifest.name) for manifest in files}
    for manifest in files:
        if manifest.group not in _READ_ELSEWHERE and present.isdisjoint(_owners(manifest)):
            yield from _draft(manifest, files)


def _owners(manifest: Manifest) -> Iterator[tuple[str, str, str]]:
    """What `kubectl get all` prints has each Deployment again, as ReplicaSets and as Pods."""
    for owner in manifest.fields.at("metadata.ownerReferences").each():
        yield owner["kind"].word(), manifest.namespace, owner["name"].word()


def _draft(manifest: Manifest, files: Manifests) -> Iterator[Draft]:
    served = [
        (template, found.container)
        for template in templates_of(manifest, files)
        if (found := serving_in(template, files, is_certain=_selects_a_verdict(template)))
    ]
    if not served:
        return
    (template, container), *others = served
    draft = Draft(manifest, pod_at=template.spec_at)
    if manifest.kind == "LeaderWorkerSet" and manifest.spec.at("leaderWorkerTemplate.size").count() > 1:
        draft.block_multi_node("spec.leaderWorkerTemplate.size")
    if others:
        draft.block_split(f"{len(served)} pod templates")
    named = pods.read_container(draft, container, pods.read_pod(draft, template.spec, container, files))
    pods.choose_model(draft, named, "", "")
    yield draft


def _selects_a_verdict(template: Template) -> bool:
    """Such a pod says that it serves a model, whatever its image is called."""
    probe = Draft(template.owner)
    pods.read_placement(probe, template.spec["nodeSelector"].text_map(), template.spec["affinity"])
    return bool(probe.selected) and any(map(pods.gpu_resources, template.spec["containers"].each()))
