"""The changes that give one object's serving pods a guard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from gpuvet.base.errors import BadInput
from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json, parse
from gpuvet.objects.labels import GROUP
from gpuvet.objects.preset import Preset
from gpuvet.protect import exam, obstacles
from gpuvet.protect.api_key import key_of
from gpuvet.protect.container import VOLUME, Options, Watched, guard_container, unprivileged
from gpuvet.protect.documents import Document, Edit
from gpuvet.records import guard
from gpuvet.stacks import pods
from gpuvet.stacks.manifests import Manifest, Manifests
from gpuvet.stacks.serving import Serving, declared_ports, port_in, serving_in
from gpuvet.stacks.templates import Place, Template, templates_of


@dataclass
class Protection:
    owner: Manifest
    edits: list[Edit] = field(default_factory=list)
    guarded: int = 0
    warnings: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    """Why a pod that serves a model has no guard."""


def protect_all(documents: Sequence[Document], options: Options) -> list[list[Protection]]:
    """For each document, what becomes of each of its objects."""
    objects = [(document.source, item) for document in documents for item in document.objects]
    if not objects:
        raise BadInput("there is nothing to protect: the files hold no object")
    files = Manifests(objects)
    presets = [parse(Preset, found.fields.value, found.fields.source) for found in files.of(GROUP, "Preset")]
    return [
        [
            _protect(owner, files, presets, options)
            for item in document.objects
            for owner in Manifests([(document.source, item)])
        ]
        for document in documents
    ]


def _protect(owner: Manifest, files: Manifests, presets: Sequence[Preset], options: Options) -> Protection:
    result = Protection(owner)
    if (owner.group == "kaito.sh" and "inference" in owner.fields) or owner.kind == "InferenceSet":
        result.warnings.append("KAITO writes its own pods; the chart's guard.injection reaches them")
        return result
    for template in templates_of(owner, files):
        stated = _stated_port(template)
        engine = serving_in(template, files, guard.CONTAINER, is_certain=bool(stated))
        if engine is None:
            if any(pods.gpu_resources(c) and c["ports"] for c in template.spec["containers"].each()):
                result.warnings.append(
                    "it has a GPU and a port, and no server that gpuvet knows; if it serves the OpenAI API, "
                    f"give the port in the pod annotation {obstacles.PORT_ANNOTATION}"
                )
        elif refusal := obstacles.obstacle(template, engine, stated or engine.port):
            result.refusals.append(refusal)
        elif not engine.is_follower:
            preset = _preset(template, engine, presets, result.warnings)
            key = key_of(engine, template, files)
            spec = exam.spec_text(engine, preset)
            watched = Watched(stated or engine.port, engine.host, _ports(template, engine), key.source, spec)
            result.edits += _edits(template, guard_container(watched, options))
            result.warnings += filter(None, (key.warning, obstacles.caveat(template)))
            result.guarded += 1
    return result


def _stated_port(template: Template) -> int:
    given = template.metadata["annotations"][obstacles.PORT_ANNOTATION]
    if given and not port_in(given.word()):
        raise given.wrong("should be a port number")
    return port_in(given.word())


def _preset(
    template: Template, engine: Serving, presets: Sequence[Preset], warnings: list[str]
) -> Preset | None:
    found = exam.presets_for(template, engine, presets)
    if len({guard.exam_of(preset.spec) for preset in found}) > 1:
        names = ", ".join(preset.name for preset in found)
        warnings.append(f"the Presets {names} all fit it, so none is carried; set servingPods on one")
        return None
    return next(iter(found), None)


def _ports(template: Template, engine: Serving) -> set[int]:
    others = [*template.spec["initContainers"].each(), *template.spec["containers"].each(), engine.container]
    return {port for c in others if c["name"].word() != guard.CONTAINER for port in declared_ports(c)}


def _edits(template: Template, container: Json) -> Iterator[Edit]:
    spec = template.spec
    if spec.at("securityContext.runAsUser").word() == "0":
        container = unprivileged(container)
    if template.copy_of:
        yield Edit(template.spec_at[:-1], copy_of=template.copy_of)
    containers = [container]
    if template.owner.kind == "LLMInferenceService" and not spec["containers"]:
        # KServe merges containers by name, and those that the service lists come first.
        containers.insert(0, {"name": "main"})
    yield from _listed(spec["containers"], (*template.spec_at, "containers"), containers)
    yield from _listed(spec["volumes"], (*template.spec_at, "volumes"), [VOLUME])
    if guard.LABEL not in template.metadata["labels"].entries():
        yield Edit((*template.metadata_at, "labels", guard.LABEL), "true")


def _listed(items: Fields, place: Place, wanted: Sequence[Json]) -> Iterator[Edit]:
    """Each goes in place of the item of its name, or else at the end."""
    items.each()
    present = items.value if isinstance(items.value, list) else []
    names = [Fields(item, items.source, items.path)["name"].word() for item in present]
    for item in wanted:
        if item["name"] not in names:
            names.append(item["name"])
        if item not in present:
            yield Edit((*place, names.index(item["name"])), item)
