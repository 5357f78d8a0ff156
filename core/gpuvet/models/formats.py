"""The weight formats that gpuvet knows, and what each asks of a GPU."""

from collections.abc import Callable
from dataclasses import dataclass

from gpuvet.objects.capability import BF16, FP4, FP8, HOPPER, OLDEST, Capability


@dataclass(frozen=True)
class Caveat:
    """A limit that depends on the engine's version. It warns, and the canary decides."""

    text: str
    applies: Callable[[Capability], bool] = lambda _: True
    engine: str | None = None
    """The only one that it is known of."""


@dataclass(frozen=True)
class WeightFormat:
    title: str
    """Completes "its ... need compute capability 8.9"."""
    bits: int
    """The fewest that a weight takes."""
    native_from: Capability = OLDEST
    caveat: Caveat | None = None


FORMATS = {
    "fp8": WeightFormat("FP8 weights", 8, FP8),
    "fp8-block": WeightFormat(
        "FP8 weights",
        8,
        FP8,
        Caveat("vLLM may run block FP8 through its Marlin fallback on 8.9", lambda has: has == FP8, "vllm"),
    ),
    "mxfp8": WeightFormat("MXFP8 weights and activations", 8, FP4),
    "nvfp4": WeightFormat(
        "NVFP4 weights and activations",
        4,
        FP4,
        Caveat(
            "below 10.0 NVFP4 may run through a Marlin fallback; `fallback: test` lets the canary try",
            lambda has: OLDEST <= has < FP4,
        ),
    ),
    "nvfp4-weight-only": WeightFormat("NVFP4 weights", 4),
    "mxfp4": WeightFormat("MXFP4 weights and quantized activations", 4, FP4),
    "mxfp4-weight-only": WeightFormat("MXFP4 weights", 4, BF16),
    "fp4-experts": WeightFormat(
        "FP4 experts",
        4,
        caveat=Caveat("its FP4 experts are known to be served only from 9.0", lambda has: has < HOPPER),
    ),
    "int-weight-only": WeightFormat("integer weights", 2),
    "int8-w8a8": WeightFormat(
        "int8 weights and activations",
        8,
        caveat=Caveat("the engine may have no W8A8 int8 kernel from 10.0", lambda has: has >= FP4),
    ),
    "int4-fp8": WeightFormat(
        "int4 weights with FP8 activations",
        4,
        caveat=Caveat("W4A8-FP8 may run only on exactly 9.0", lambda has: has != HOPPER),
    ),
    "gptq-act-order": WeightFormat(
        "GPTQ weights", 2, caveat=Caveat("recent vLLM rejects GPTQ with grouped desc_act", engine="vllm")
    ),
    "bitsandbytes": WeightFormat(
        "bitsandbytes weights", 4, caveat=Caveat("recent vLLM needs a plugin for bitsandbytes", engine="vllm")
    ),
    "gguf": WeightFormat(
        "GGUF weights", 1, caveat=Caveat("GGUF needs vllm-gguf-plugin in the image", engine="vllm")
    ),
}


def weight_format(name: str) -> WeightFormat:
    """An unknown format adds no need, since refusing a healthy node is as bad as passing a broken one."""
    return FORMATS.get(name) or WeightFormat(
        f"{name} weights",
        1,
        caveat=Caveat(f"the quantization {name} is not known, so it adds no requirement"),
    )
