"""Which values of an engine's quantization flag can load which checkpoints.

A pair is listed if any version takes it. Methods that an engine detects whatever the flag says, such as
ModelOpt's and MXFP4, are left out, and so are never contradicted.
"""

from collections.abc import Mapping

UNQUANTIZED = "none"

Loaders = Mapping[str, tuple[str, ...]]
"""From a checkpoint's `quant_method` to the values that load it, spelt with underscores."""

LOADERS: Loaders = {
    "awq": ("awq", "awq_marlin", "auto_awq", "marlin", "moe_wna16"),
    "gptq": ("gptq", "gptq_marlin", "auto_gptq", "marlin", "moe_wna16"),
    "fp8": ("fp8",),
    "fbgemm_fp8": ("fbgemm_fp8",),
    "compressed_tensors": ("compressed_tensors",),
    "bitsandbytes": ("bitsandbytes",),
    UNQUANTIZED: ("fp8", "bitsandbytes", "modelopt", "modelopt_fp4", "gguf"),
}


def contradicts(asked: str, method: str, loaders: Loaders) -> bool:
    """A value that is not known contradicts nothing, since a plugin or a newer version may add it."""
    asked = asked.lower().replace("-", "_")
    is_known = any(asked in values for values in loaders.values())
    return is_known and method in loaders and asked not in loaders[method]
