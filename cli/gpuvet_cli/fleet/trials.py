"""What a Preset's status says of its trial in the whole fleet, which no one node's report can."""

from gpuvet.records.causes import Cause
from gpuvet.records.preset_status import ResolvedPreset


def is_counted(preset: ResolvedPreset) -> bool:
    """Whether the controller has looked at every node since the last edit."""
    return preset.is_resolved and preset.status.observed_generation == preset.generation


def suspicion(preset: ResolvedPreset) -> str | None:
    """Why the Preset, as it is now, is the suspect."""
    conditions = preset.status.conditions or () if is_counted(preset) else ()
    return next((each.message for each in conditions if each.reason == Cause.SUSPECT_PRESET), None)
