"""The changes that give one object's serving pods a guard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from gpuvet.base.errors import BadInput
from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json, parse
from gpuvet.containers.resources import declared_ports, gpu_resources, port_in
from gpuvet.containers.served import Served
from gpuvet.objects.labels import GROUP
from gpuvet.objects.preset import Preset
from gpuvet.records import guard
from gpuvet.records.preset_status import spec_with_reference
from gpuvet_cli.files.manifests import Manifest, Manifests
from gpuvet_cli.protecting import exam, obstacles
from gpuvet_cli.protecting.api_key import key_of
from gpuvet_cli.protecting.container import VOLUME, Options, Watched, guard_container, unprivileged
from gpuvet_cli.protecting.documents import Document, Edit
from gpuvet_cli.stacks.templates import Place, Template, labels_of, served_in, templates_of


@dataclass
class Protection:
    owner: Manifest
    edits: list[Edit] = field(default_factory=list)
    engines: list[tuple[Template, Served]] = field(default_factory=list)
    guarded: int = 0
    carried: set[str] = field(default_factory=set)
    """The names of the Presets whose questions its guards ask."""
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
    results = [
        [_survey(owner, files) for item in document.objects for owner in Manifests([(document.source, item)])]
        for document in documents
    ]
    every = [result for own in results for result in own]
    serving = [result for result in every if result.engines]
    for result in serving:
        for template, engine in result.engines:
            fitting = exam.presets_for(template, engine, presets, is_alone=len(serving) == 1)
            _guard(result, template, engine, fitting, files, options)
    unused = {preset.name for preset in presets if exam.asked_by(preset)}
    unused -= {name for result in serving for name in result.carried}
    for result in every:
        if (result.owner.group, result.owner.kind) == (GROUP, "Preset") and result.owner.name in unused:
            result.warnings.append("no guard asks its questions; its servingPods should select a workload")
    return results


def _survey(owner: Manifest, files: Manifests) -> Protection:
    result = Protection(owner)
    if owner.group == "kaito.sh" and ("inference" in owner.fields or owner.kind == "InferenceSet"):
        result.warnings.append("KAITO writes its own pods; the chart's guard.injection reaches them")
        return result
    for template in templates_of(owner, files):
        if labels_of(template).get(guard.LABEL) == "false":
            continue
        engine = served_in(template, files, guard.CONTAINER, is_certain=bool(_stated_port(template)))
        if engine and not engine.flags.facts.reach.is_follower:
            result.engines.append(
                (template, replace(engine, model=template.model or exam.named_model(engine)))
            )
        elif not engine and any(gpu_resources(c) and c["ports"] for c in template.spec["containers"].each()):
            result.warnings.append(
                "it has a GPU and a port, and no server that gpuvet knows; if it serves the OpenAI API, "
                f"give the port in the pod annotation {obstacles.PORT_ANNOTATION}"
            )
    return result


def _guard(
    result: Protection,
    template: Template,
    engine: Served,
    presets: Sequence[Preset],
    files: Manifests,
    options: Options,
) -> None:
    port, key = _stated_port(template) or engine.port, key_of(engine, template, files)
    if refusal := obstacles.obstacle(template, engine, port) or key.refusal:
        result.refusals.append(refusal)
        return
    if any(exam.asked_by(preset) != exam.asked_by(presets[0]) for preset in presets):
        names = ", ".join(preset.name for preset in presets)
        result.warnings.append(f"the Presets {names} all fit it, so none is carried; set servingPods on one")
        presets = []
    if not presets and _had_questions(template):
        result.warnings.append("its guard loses the questions that it had; give their Preset to keep them")
    result.warnings += [
        f"its guard has no reference, and will be reported as drift: {preset.name} has `referenceFrom: cpu`, "
        "so give that Preset with its status once the reference is computed"
        for preset in presets
        if spec_with_reference(preset).reference_from == "cpu"
        and labels_of(template).get(guard.REFERENCE_LABEL) != preset.name
    ]
    result.carried |= {preset.name for preset in presets}
    spec = exam.spec_text(engine, next(iter(presets), None))
    watched = Watched(port, engine.host, _ports(template, engine), key.source, spec, engine.path)
    result.edits += _edits(template, guard_container(watched, options))
    result.guarded += 1
    result.warnings += filter(None, (key.warning, *obstacles.caveats(template, engine, port)))


def _had_questions(template: Template) -> bool:
    return any(
        exam.has_questions(variable["value"].text())
        for container in template.spec["containers"].each()
        for variable in container["env"].each()
        if variable["name"].word() == guard.SPEC_VARIABLE
    )


def _stated_port(template: Template) -> int:
    given = template.metadata["annotations"][obstacles.PORT_ANNOTATION]
    if given and not port_in(given.word()):
        raise given.wrong("should be a port number")
    return port_in(given.word())


def _ports(template: Template, engine: Served) -> set[int]:
    others = [*template.spec["initContainers"].each(), *template.spec["containers"].each(), engine.container]
    return {port for c in others if c["name"].word() != guard.CONTAINER for port in declared_ports(c)}


def _edits(template: Template, container: Json) -> Iterator[Edit]:
    spec = template.spec
    if spec.at("securityContext.runAsUser").word() == "0":
        container = unprivileged(container)
    if template.copy_of:
        yield Edit(template.spec_at[:-1], copy_of=template.copy_of)
    containers = [container]
    if template.merges_into and not spec["containers"]:
        # KServe and OME take a pod's first container for the engine, and point its Service at that.
        containers.insert(0, {"name": template.merges_into})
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
