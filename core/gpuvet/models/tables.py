"""The n-gram tables of a model. They are only looked up, so an engine can keep them in host memory."""

from pydantic import Field

from gpuvet.base.schema import Json, Model
from gpuvet.engines.facts import TableKind
from gpuvet.models.kv_cache import positive

_FP8_SCALE_EVERY = 32
_MOST_BYTES = 2**53


class Tables(Model):
    kind: TableKind = Field(description="DeepSeek's Engram, or Qwen's per-layer embeddings.")
    size_bytes: int | None = Field(default=None, description="The most that they take, if known.")


def tables_of(config: Json, quant_method: str | None) -> Tables | None:
    """`config` is the language model's own."""
    if config.get("engram_layer_ids"):
        return _tables("engram", _engram_bytes(config))
    if config.get("ple_layer_ids"):
        return _tables("ple", _ple_bytes(config, quant_method))
    return None


def _tables(kind: TableKind, size: int) -> Tables:
    return Tables(kind=kind, size_bytes=size if 0 < size < _MOST_BYTES else None)


def _engram_bytes(config: Json) -> int:
    listed = config.get("engram_num_embeddings")
    rows = [positive(count) or 0 for count in listed] if isinstance(listed, list) else []
    numbers = sum(rows) * (positive(config.get("engram_head_dim")) or 0) if all(rows) else 0
    return numbers + numbers // _FP8_SCALE_EVERY


def _ple_bytes(config: Json, quant_method: str | None) -> int:
    layers = config["ple_layer_ids"]
    rows = (
        len(layers) * (positive(config.get("ngram_vocab_size_base")) or 0) if isinstance(layers, list) else 0
    )
    width = positive(config.get("ple_embed_dim")) or positive(config.get("hidden_size")) or 0
    is_fp8 = quant_method == "fp8" or config.get("ple_embedding_dtype") == "float8_e4m3fn"
    return rows * width * (1 if is_fp8 else 2)
