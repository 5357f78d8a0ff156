"""The shape of a model's KV cache, from its config.json.

Every figure is a lower bound, since it may refuse a node. An architecture that is not understood has no
shape at all: counting a hybrid model's recurrent layers as attention would be four times too much.
"""

from pydantic import Field

from gpuvet.base.schema import Json, Model, mapping

_LARGEST = 2**31
_MOST_LAYERS = 4096

_ATTENTION_IN_EVERY_LAYER = frozenset(
    """
    apertus cohere deepseek_v2 deepseek_v3 deepseek_v32 ernie4_5 ernie4_5_moe falcon_h1 gemma glm glm4
    glm4_moe glm4_moe_lite glm_moe_dsa gpt_neox granite granitemoe internlm2 internlm3 kimi_k2 llama
    minimax_m2 ministral3 mistral mixtral nemotron olmo olmo2 olmoe opt phi phi3 phimoe qwen2 qwen2_5_vl
    qwen2_moe qwen2_vl qwen3 qwen3_moe qwen3_vl qwen3_vl_moe seed_oss smollm3 stablelm starcoder2
    """.split()  # noqa: SIM905
)
# Where a config leaves these out, transformers fills them in.
_FULL_ATTENTION_EVERY = {"qwen3_next": 4, "qwen3_5": 4, "qwen3_5_moe": 4}
_UNWINDOWED_EVERY = {"gemma2": 2, "gpt_oss": 2, "gemma3": 6, "cohere2": 4, "llama4": 4}
_DEFAULT_WINDOWS = {"mistral": 4096}
_A_KV_HEAD_FOR_EACH_HEAD = ("llama", "gpt_neox", "opt", "phi", "phi3", "olmo")

_FULL, _WINDOWED, _OTHER = "full", "windowed", "other"
_KINDS = {
    **dict.fromkeys(("full_attention", "attention", "*", "1"), _FULL),
    **dict.fromkeys(("sliding_attention", "chunked_attention"), _WINDOWED),
}
_LAYER_LISTS = ("layer_types", "layers_block_type", "hybrid_override_pattern", "attn_type_list")
# Each makes the cache smaller, in a way that is not modelled here.
_IRREGULAR = ("compress_ratios", "block_configs", "per_layer_config", "use_cla", "is_encoder_decoder")
_CONTEXT_KEYS = ("max_position_embeddings", "max_seq_len", "seq_length", "max_sequence_length")


class Layers(Model):
    count: int = Field(description="How many layers are of this kind.")
    heads: int = Field(description="KV heads. Tensor parallelism beyond this number copies them.")
    width: int = Field(description="The numbers that one head keeps for a token, key and value together.")
    window: int | None = Field(default=None, description="The most tokens that a layer keeps.")


class KvCache(Model):
    layers: tuple[Layers, ...] = Field(default=(), description="Only those with a cache of their own.")
    context: int | None = Field(default=None, description="What vLLM serves without --max-model-len.")
    bits: int = Field(default=16, description="For each number, unless a flag says otherwise.")

    def numbers(self, tokens: int, tensor_parallel: int = 1) -> int:
        """What one request of that length keeps, on all GPUs together."""
        return sum(
            group.count
            * max(group.heads, tensor_parallel)
            * group.width
            * min(tokens, group.window or tokens)
            for group in self.layers
        )


def positive(value: object) -> int | None:
    return value if type(value) is int and 0 < value < _LARGEST else None


def kv_cache_of(config: Json, bits: int = 16) -> KvCache | None:
    """`config` is the language model's own, such as `text_config`."""
    family = str(config.get("model_type")).removesuffix("_text")
    if any(config.get(key) for key in _IRREGULAR) or _is_encoder(config):
        return None
    kinds = _layer_kinds(config, family)
    kinds = kinds[: max(len(kinds) - (positive(config.get("num_kv_shared_layers")) or 0), 0)]
    groups = (_layers(config, family, kind, kinds.count(kind)) for kind in (_FULL, _WINDOWED))
    layers = tuple(filter(None, groups))
    # Sparse-attention backends may choose an FP8 cache unasked.
    bits = min(bits, 8) if config.get("index_topk") else bits
    return KvCache(layers=layers, context=_context(config), bits=bits) if layers else None


def _is_encoder(config: Json) -> bool:
    return config.get("is_causal") is False or config.get("use_bidirectional_attention") in (True, "all")


def _layer_kinds(config: Json, family: str) -> list[str]:
    count = positive(config.get("num_hidden_layers")) or 0
    if count > _MOST_LAYERS:
        return []
    for key in _LAYER_LISTS:
        listed = config.get(key)
        if listed and isinstance(listed, str if key == "hybrid_override_pattern" else list):
            return [_KINDS.get(str(kind), _OTHER) for kind in listed[: count or _MOST_LAYERS]]
    linear = mapping(config.get("linear_attn_config"))
    for indices in (
        linear.get("full_attn_layers"),
        *map(config.get, ("attn_layer_indices", "full_attn_idxs")),
    ):
        if isinstance(indices, list):
            return [_FULL] * min(len(indices), count)
    period = positive(config.get("full_attention_interval")) or positive(config.get("attn_layer_period"))
    if period := period or _FULL_ATTENTION_EVERY.get(family):
        return [_FULL] * (count // period)
    if period := _UNWINDOWED_EVERY.get(family):
        stated = (positive(config.get(key)) for key in ("sliding_window_pattern", "nope_layer_interval"))
        period = next(filter(None, stated), period)
        return [_WINDOWED if (index + 1) % period else _FULL for index in range(count)]
    if family not in _ATTENTION_IN_EVERY_LAYER:
        return []
    slides = config.get("sliding_window", _DEFAULT_WINDOWS.get(family))
    return [_WINDOWED if slides and config.get("use_sliding_window") is not False else _FULL] * count


def _layers(config: Json, family: str, kind: str, count: int) -> Layers | None:
    heads, width = _head_shape(config, family, kind)
    window = None
    if kind == _WINDOWED:
        window = positive(config.get("sliding_window", _DEFAULT_WINDOWS.get(family)))
        window = window or positive(config.get("attention_chunk_size"))
    if not (count and heads and width and positive(width)) or (kind == _WINDOWED and not window):
        return None
    return Layers(count=count, heads=heads, width=width, window=window)


def _head_shape(config: Json, family: str, kind: str) -> tuple[int | None, int | None]:
    def number(*keys: str) -> int | None:
        return next(filter(None, (positive(config.get(key)) for key in keys)), None)

    if latent := number("kv_lora_rank"):
        # MLA keeps one latent for all heads, which serves as both key and value.
        return 1, latent + (number("qk_rope_head_dim") or 0)
    query_heads = number("num_attention_heads")
    heads = number("num_key_value_heads") or (query_heads if family in _A_KV_HEAD_FOR_EACH_HEAD else None)
    key = number("head_dim", "attention_head_dim")
    key = key or (query_heads and (number("hidden_size") or 0) // query_heads)
    if kind == _FULL:
        heads, key = number("num_global_key_value_heads") or heads, number("global_head_dim") or key
    return heads, key and key + (number("v_head_dim") or key)


def _context(config: Json) -> int | None:
    lengths = [config.get(key) for key in _CONTEXT_KEYS]
    rope = mapping(config.get("rope_scaling")) | mapping(config.get("rope_parameters"))
    if rope.get("rope_type", rope.get("type")) in ("longrope", "su"):
        lengths += [level.get("original_max_position_embeddings") for level in (config, rope)]
    return positive(config.get("model_max_length")) or min(filter(None, map(positive, lengths)), default=None)
