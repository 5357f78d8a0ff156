"""Presets as the API server holds them."""

from pydantic import ValidationError

from gpuvet.base.schema import Json
from gpuvet.objects import labels as keys
from gpuvet.records.preset_status import PresetStatus, ResolvedPreset, read_spec


def preset_from(item: Json, default_namespace: str = "") -> ResolvedPreset:
    metadata = item["metadata"]
    spec, problem = read_spec(metadata["name"], item.get("spec") or {})
    try:
        status = PresetStatus.model_validate(item.get("status") or {})
    except ValidationError:
        status = PresetStatus()
    annotations = metadata.get("annotations", {})
    recheck = annotations.get(keys.RECHECK, "")
    aliases = tuple(annotations.get(keys.ALIASES, "").replace(",", " ").split())
    return ResolvedPreset(
        metadata["name"],
        spec,
        status,
        recheck,
        problem,
        metadata["resourceVersion"],
        aliases,
        default_namespace or status.default_namespace or "",
        metadata.get("generation", 0),
        metadata.get("uid", ""),
    )
