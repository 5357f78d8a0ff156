"""How long each phase of a canary may take."""

from gpuvet.gpus.target import Target
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.order import Deadlines

_GIB_PER_BASE = 100
"""With the default of 1,800 s, a large load gets what KAITO allows it: 15 minutes, and 18 s a GiB."""


def weights_gib(spec: PresetSpec, checkpoint: Checkpoint | None) -> float | None:
    on_disk = checkpoint and checkpoint.weights_bytes
    return on_disk / 2**30 if on_disk else spec.requirements.weights_gib


def deadlines_for(
    base: Deadlines, spec: PresetSpec, checkpoint: Checkpoint | None, target: Target | None
) -> Deadlines:
    """The Preset's own, and otherwise `base`, which serves up to 50 GiB and grows from there."""
    # Weights of unknown size are taken to fill half of their GPUs.
    guess = spec.gpus * ((target and target.memory_mib) or 0) / 1024 / 2
    factor = max(1, (weights_gib(spec, checkpoint) or guess) / _GIB_PER_BASE + 0.5)
    grown = {phase: round(seconds * factor, 1) for phase, seconds in base.model_dump().items()}
    return Deadlines(**grown | spec.deadlines.model_dump(exclude_none=True))
