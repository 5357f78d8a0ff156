"""Whether a Preset has nowhere to run, which is what lets admission turn its services away.

Any doubt lets a service through: a node that is not judged yet, a pool of unknown GPUs, an empty cluster.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from gpuvet.base.errors import BadInput
from gpuvet.fitting.fit import judge_fit
from gpuvet.fitting.overrides import choose_override
from gpuvet.gpus.catalog import Catalog
from gpuvet.gpus.target import Target
from gpuvet.models.kaito_names import aliases_of
from gpuvet.models.sources import HubSource
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import State


@dataclass(frozen=True)
class Place:
    """A kind of node, or a declared pool."""

    target: Target | None
    """None where the hardware is not known."""
    state: State | None = None
    """None for a pool, and for nodes that the Preset does not select."""
    reason: str = ""


def why_nowhere(
    preset: ResolvedPreset, nodes: Sequence[Place], pools: Sequence[Place], catalog: Catalog
) -> str | None:
    """One place's reason where every place refuses or fails the preset; otherwise None."""
    if not preset.is_resolved or preset.problem:
        return None
    # What a pool would launch has been tried already where its type has failed.
    failed = {place.target.instance_type for place in nodes if place.target and place.state == "failed"}
    failed.discard(None)
    untried = [pool for pool in pools if pool.target is None or pool.target.instance_type not in failed]
    reasons = [_why_not(preset, place, catalog) for place in (*nodes, *untried)]
    return reasons[0] if reasons and all(reasons) else None


def refusing_types(preset: ResolvedPreset, places: Sequence[Place], catalog: Catalog) -> tuple[str, ...]:
    """Where a new node would do no better. One node's false claim says nothing of its type."""
    names = {
        place.target.instance_type.lower()
        for place in places
        if place.target and place.target.instance_type
        if place.state == "failed" or _why_not(preset, Place(place.target), catalog)
    }
    return tuple(sorted(names))


def _why_not(preset: ResolvedPreset, place: Place, catalog: Catalog) -> str | None:
    if place.state:
        return place.reason if place.state in ("refused", "failed") else None
    if place.target is None:
        return None
    try:
        chosen = choose_override(preset.spec, place.target, catalog)
    except BadInput:
        return None
    # Only a node can tell whether it satisfies an OME class, so such an override might apply.
    unsure = [override for override in preset.spec.overrides if catalog.product(override.class_) is None]
    fits = [
        judge_fit(preset.name, preset.checkpoint, preset.spec.with_override(override), place.target, catalog)
        for override in (chosen, *unsure)
    ]
    return None if any(fit.worth_testing for fit in fits) else fits[0].reason


def names_of(preset: ResolvedPreset) -> tuple[str, ...]:
    """How a service may spell this Preset's model, in lower case."""
    names = [preset.spec.model, *preset.aliases]
    if isinstance(source := preset.source, HubSource):
        model = str(source)
        names += [model, f"hf://{model}", *aliases_of(model)]
        names += [f"hf://{model}:{revision}" for revision in (preset.revision, preset.commit) if revision]
    return tuple(sorted({name.lower().rstrip("/") for name in names}))
