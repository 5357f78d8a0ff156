"""A workload that trusts a Preset's verdict, and serves something other than what that Preset tests."""

from collections.abc import Iterator, Sequence

from gpuvet.engines.differences import differing, settings_of
from gpuvet.engines.flags import DIALECTS
from gpuvet.models.sources import HubSource, LocalSource, is_commit, parse_source, wanted_revision
from gpuvet.objects.images import is_same_image
from gpuvet.objects.preset import Override, Preset, PresetSpec
from gpuvet.objects.selectors import has_labels
from gpuvet.objects.volumes import stored_at
from gpuvet.stacks.draft import Draft
from gpuvet.stacks.manifests import Manifests
from gpuvet.stacks.templates import labels_of, templates_of
from gpuvet_cli.linting.findings import RuleFinding


def presets_of(draft: Draft, presets: Sequence[Preset], files: Manifests) -> list[Preset]:
    """Those whose label places it, or whose `servingPods` select its pods."""
    selected, namespace = draft.selected, draft.origin.namespace
    with_pods = [preset for preset in presets if preset.spec.serving_pods.match_labels]
    pods = [labels_of(template) for template in templates_of(draft.origin, files)] if with_pods else []
    selected |= {
        preset.name
        for preset in with_pods
        if (preset.spec.namespace or namespace) == (namespace or preset.spec.namespace)
        and any(has_labels(labels, preset.spec.serving_pods.match_labels) for labels in pods)
    }
    return [preset for preset in presets if preset.name in selected]


def drift_findings(
    draft: Draft, preset: Preset, applied: Sequence[Override | None] = ()
) -> Iterator[RuleFinding]:
    """`applied` is what the Preset is tested with on each GPU that the workload names."""
    origin, tested = str(draft.origin), preset.spec
    served = draft.to_spec(draft.spec.get("model") or tested.model)
    differences = list(_what_is_served(served, tested, draft.hub_id))
    if all(kind == "storage" for kind, _ in draft.gaps):
        differences += _how_it_is_served(served, tested, applied)
    else:
        message = f"its engine, GPUs and flags are not compared with the Preset {preset.name}"
        yield RuleFinding(object=origin, severity="warning", rule="drift", message=message)
    if differences:
        yield RuleFinding(
            object=origin,
            severity="error",
            rule="drift",
            message=f"it is not what the Preset {preset.name} tests: {'; '.join(differences)}",
            fix="make the same change in both, or `gpuvet import` this workload as a Preset of its own",
        )
    if served.image and not tested.image:
        message = f"it runs {served.image}, and the Preset {preset.name} tests the chart's image"
        yield RuleFinding(
            object=origin, severity="warning", rule="drift", message=message, fix="set spec.image"
        )


def _what_is_served(served: PresetSpec, tested: PresetSpec, hub_id: str) -> Iterator[str]:
    if _weights(served) != _weights(tested) and _weights(tested) != hub_id.lower():
        yield f"it serves {served.model}, not {tested.model}"
    elif not _is_same_revision(ours := _revision(served), theirs := _revision(tested)):
        yield f"it serves the revision {ours}, not {theirs}"
    if served.image and tested.image and not is_same_image(served.image, tested.image):
        yield f"it runs the image {served.image}, not {tested.image}"


def _how_it_is_served(
    served: PresetSpec, tested: PresetSpec, applied: Sequence[Override | None]
) -> list[str]:
    """A workload that names no GPU may follow any of the Preset's overrides."""
    if served.engine != tested.engine:
        return [f"it runs {DIALECTS[served.engine].title}, not {DIALECTS[tested.engine].title}"]
    if applied and not served.overrides:
        return max((list(_settings(served, tested.with_override(one))) for one in applied), key=len)
    theirs = {override.class_: override for override in tested.overrides}
    ours = served.with_override(None)
    found = min(
        (list(_settings(ours, tested.with_override(one))) for one in (None, *theirs.values())), key=len
    )
    for override in () if found else served.overrides:
        pair = served.with_override(override), tested.with_override(theirs.get(override.class_))
        found += [f"on {override.class_} {difference}" for difference in _settings(*pair)]
    return found


def _settings(served: PresetSpec, tested: PresetSpec) -> Iterator[str]:
    if (ours := _gpus(served)) != (theirs := _gpus(tested)):
        yield f"it takes {ours}, not {theirs}"
    if names := differing(settings_of(served), settings_of(tested)):
        yield f"it differs in {', '.join(names)}"


def _gpus(spec: PresetSpec) -> str:
    return f"{spec.gpus} {spec.device_class_name or spec.resource_name}"


def _weights(spec: PresetSpec) -> str:
    match parse_source(spec.model):
        case HubSource() as source:
            return str(source).lower()
        case LocalSource(path):
            return stored_at(path, spec.pod.volumes, spec.pod.volume_mounts) or path.rstrip("/")
    return spec.model.rstrip("/")


def _revision(spec: PresetSpec) -> str:
    """Empty for weights that are not on the Hub."""
    source = parse_source(spec.model)
    return wanted_revision(source, spec) or "main" if isinstance(source, HubSource) else ""


def _is_same_revision(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return not short or short == long or (is_commit(short) and long.startswith(short))
