"""A vLLM plugin that puts the query and key rows of a Llama GGUF file back in transformers' order.

llama.cpp stores each head's rows in rotary pairs. Older vLLM allowed for that, and with vllm-gguf-plugin
0.0.5 nothing does, so the model writes nonsense. vLLM loads this wherever gpuvet is installed beside it.
Run as a script, it prints how that Python's vLLM reads GGUF, and imports nothing that takes time.
"""

import re
from importlib import import_module, metadata, util
from pathlib import Path
from typing import Any

NAME = "gguf_rows"
"""Its entry point's."""

_FAULTY_VERSIONS = ("0.0.5",)
_ROTATED = re.compile(r"\.self_attn\.([qk])_proj\.(?:q?weight|bias)$")


def register() -> None:
    if support() != "permuted":
        return
    adapter = import_module("vllm_gguf_plugin.weights_adapter.default").GGUFWeightsAdapter
    adapter.transform_weight = _in_order


def _in_order(adapter: Any, name: str, weight: Any) -> Any:
    """A quantized row is a run of whole blocks, so rows move without being unpacked."""
    config = adapter.config
    if config.model_type != "llama" or not (found := _ROTATED.search(name)):
        return weight
    heads = config.num_attention_heads if found[1] == "q" else config.num_key_value_heads
    return weight.unflatten(0, (heads, -1, 2)).transpose(1, 2).flatten(0, 2).contiguous()


def support() -> str:
    """`built-in`, `plugin`, `permuted` for a plugin that needs this one, or `none`."""
    roots = [Path(root) for root in getattr(util.find_spec("vllm"), "submodule_search_locations", None) or ()]
    if any((root / "model_executor/model_loader/gguf_loader.py").exists() for root in roots):
        return "built-in"
    if not util.find_spec("vllm_gguf_plugin"):
        return "none"
    versions = {found.version for found in metadata.distributions(name="vllm-gguf-plugin")}
    llamas = (llama for root in roots for llama in root.glob("model_executor/models/llama.py"))
    allows_for_it = any(b"gguf" in llama.read_bytes() for llama in llamas)
    return "plugin" if allows_for_it or versions.isdisjoint(_FAULTY_VERSIONS) else "permuted"


if __name__ == "__main__":
    is_installed = NAME in metadata.entry_points(group="vllm.general_plugins").names
    print("mended" if (state := support()) == "permuted" and is_installed else state)
