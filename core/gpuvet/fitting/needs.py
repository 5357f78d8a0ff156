"""What a Preset asks of any hardware: a compute capability, and what only warns."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from gpuvet.base.schema import Model
from gpuvet.engines.flags import Flags, flags_of
from gpuvet.fitting.footprint import format_at_load
from gpuvet.models.checkpoint import Checkpoint, dtype_named
from gpuvet.models.formats import weight_format
from gpuvet.objects.capability import BF16, FP8, OLDEST, Capability
from gpuvet.objects.preset import PresetSpec

_OVERFLOW_IN_FLOAT16 = ("gemma2", "gemma3", "gemma3_text", "glm4", "shieldgemma2")


class Requirement(Model):
    compute_capability: Capability = Field(description="The lowest that runs the model natively.")
    why: str = Field(description="What needs it.")
    """Completes "... compute capability 8.9": "its FP8 weights need"."""
    origin: Literal["engine", "dtype", "checkpoint", "flag", "declared"] = Field(
        default="checkpoint", description="Where that need was found."
    )

    def __str__(self) -> str:
        return f"{self.why} compute capability {self.compute_capability}"


def requirements(checkpoint: Checkpoint | None, spec: PresetSpec) -> list[Requirement]:
    """Every need, the highest first. Among equals, the one that is hardest to get around comes first."""
    needs = []
    if checkpoint is not None:
        needs += _checkpoint_needs(checkpoint, flags_of(spec))
    if declared := spec.requirements.min_compute_capability:
        needs.append(Requirement(compute_capability=declared, why="its Preset asks for", origin="declared"))
    needs.append(
        Requirement(compute_capability=OLDEST, why=f"{flags_of(spec).dialect.title} needs", origin="engine")
    )
    return sorted(needs, key=lambda need: (need.compute_capability, need.origin != "dtype"), reverse=True)


def _checkpoint_needs(checkpoint: Checkpoint, flags: Flags) -> list[Requirement]:
    needs = [
        Requirement(compute_capability=stored.native_from, why=f"its {stored.title} need")
        for stored in map(weight_format, checkpoint.formats)
        if stored.native_from > OLDEST
    ]
    if (name := format_at_load(checkpoint, flags)) and (made := weight_format(name)).native_from > OLDEST:
        why = f"the {made.title} that {flags.names.quantization} makes need"
        needs.append(Requirement(compute_capability=made.native_from, why=why, origin="flag"))
    asked = dtype_named(flags.facts.dtype)
    if (asked or checkpoint.dtype) == "bfloat16":
        why = f"{flags.names.dtype}=bfloat16 needs" if asked else "its BF16 weights need"
        needs.append(Requirement(compute_capability=BF16, why=why, origin="dtype"))
    return needs


def rejects_float16(checkpoint: Checkpoint | None) -> bool:
    return checkpoint is not None and checkpoint.model_type in _OVERFLOW_IN_FLOAT16


def caveats(checkpoint: Checkpoint, spec: PresetSpec, has: Capability) -> list[str]:
    """What may go wrong on this capability, depending on the engine's version."""
    flags = flags_of(spec)
    names = filter(None, (*checkpoint.formats, format_at_load(checkpoint, flags)))
    known = filter(None, (weight_format(name).caveat for name in names))
    found = [caveat.text for caveat in known if caveat.applies(has) and caveat.engine in (None, spec.engine)]
    cache = flags.facts.cache_dtype
    if has < FP8 and (checkpoint.fp8_kv_cache if cache == "auto" else cache.startswith("fp8")):
        found.append(
            "its FP8 KV cache needs compute capability 8.0 or 8.9, depending on the attention backend"
        )
    return [*found, *_flag_caveats(checkpoint, flags), *checkpoint.notes]


def _flag_caveats(checkpoint: Checkpoint, flags: Flags) -> Iterator[str]:
    engine, flag, dtype = flags.dialect.title, flags.names.dtype, flags.facts.dtype or "auto"
    if dtype != "auto" and dtype_named(dtype) is None:
        yield f"{flag}={dtype[:40]} is not known; {engine} takes auto, half, bfloat16 and float32"
    if dtype_named(dtype) == "float16" and rejects_float16(checkpoint):
        does = "rejects" if flags.dialect.checks_float16 else "may overflow in"
        yield f"{engine} {does} float16 for {checkpoint.model_type}; use {flag}=bfloat16 or {flag}=float32"
    if dtype_named(dtype) in ("float16", "float32") and "mxfp4-weight-only" in checkpoint.formats:
        yield f"{engine} may run MXFP4 weights only with {flag}=bfloat16"
    length, automatic = flags.facts.context, ("auto", "-1") if flags.dialect.reserves_context else ()
    if length and length.strip().lower() not in automatic and not flags.facts.context_tokens:
        yield f"{flags.names.context}={length[:40]} is not known; write a number of tokens, such as 32768"
