import re

import pytest

from tests.fit.configs import llama, numbers
from tests.fit.judging import judged, sized

MLA = {"model_type": "deepseek_v3", "kv_lora_rank": 448, "qk_rope_head_dim": 64}
ALTERNATING = {"layer_types": ["sliding_attention", "full_attention"] * 16, "sliding_window": 8192}


def judge(args="", pool="g6.xlarge", **fields):
    return judged(llama(), args, pool, **fields)


SHAPES = {
    "grouped queries": (llama(), 16),
    "a KV head for each head": (llama(num_key_value_heads=None), 64),
    "head_dim": (llama(head_dim=64), 8),
    "in text_config": ({"model_type": "llava", "text_config": llama()}, 16),
    "MLA": (llama(**MLA), 4),
    "a window in every layer": (llama(model_type="mistral", sliding_window=8192), 1),
    "Mistral's unstated window": (llama(model_type="mistral"), 0.5),
    "a window that is off": (llama(model_type="qwen2", sliding_window=8, use_sliding_window=False), 16),
    "alternating windows": (llama(**ALTERNATING), 8.5),
    "a window pattern": (llama(model_type="gemma3_text", sliding_window=8192, sliding_window_pattern=2), 8.5),
    "chunks": (llama(model_type="llama4_text", attention_chunk_size=8192), 4.75),
    "other heads in global layers": (
        llama(**ALTERNATING, num_global_key_value_heads=1, global_head_dim=256),
        2.5,
    ),
    "shared layers": (llama(**ALTERNATING, num_kv_shared_layers=16), 4.25),
    "linear layers": (llama(layer_types=(["linear_attention"] * 3 + ["full_attention"]) * 8), 4),
    "a hybrid with no layer list": (llama(model_type="qwen3_5_text"), 4),
    "Nemotron-H": (llama(model_type="nemotron_h", hybrid_override_pattern="M-M-M-M*" * 4), 2),
    "Jamba": (llama(model_type="jamba", attn_layer_period=8), 2),
    "Bamba": (llama(model_type="bamba", attn_layer_indices=[9, 18]), 1),
    "Kimi Linear": (llama(**MLA, linear_attn_config={"full_attn_layers": [4, 8, 12, 16]}), 0.5),
    "LongRoPE": (llama(rope_scaling={"type": "longrope"}, original_max_position_embeddings=8192), 1),
    "FP8 by the checkpoint": (llama(quantization_config={"kv_cache_scheme": numbers("float", 8)}), 8),
    "FP4 by the checkpoint": (llama(quantization_config={"kv_cache_quant_algo": "NVFP4"}), 4),
    "an unknown architecture": (llama(model_type="tomorrow"), 0),
    "an encoder": (llama(is_causal=False), 0),
    "a compressed cache": (llama(**ALTERNATING, compress_ratios=[4]), 0),
    "no shape": (llama(num_hidden_layers="many"), 0),
}


@pytest.mark.parametrize(("config", "gib"), SHAPES.values(), ids=SHAPES)
def test_cache_follows_the_architecture(config, gib):
    assert sized(config).cache_gib == gib


@pytest.mark.parametrize(
    ("args", "gib"),
    [
        ("--max-model-len 8192", 1),
        ("--max_model_len=8K", 1),
        ("--max-model-len=1M", 128),
        ("--max-model-len=8.192k", 1),
        ("--max-model-len auto", 0),
        ("--max-model-len -1", 0),
        ("--kv-cache-dtype=fp8_e5m2", 8),
        ("--kv-cache-dtype=turboquant_3bit_nc", 2),
        ("--dtype=float32", 32),
        ("-tp 8", 16),
        ("--tensor-parallel 16", 32),
        ("-tp 16 -dcp 2", 16),
        ("-pp 4", 16),
        ("-dp 2", 32),
        ("--hf-overrides.num_hidden_layers=2", 0),
        ('--hf-overrides={"max_position_embeddings":8}', 0),
        ('--hf-overrides={"rope_theta":8}', 16),
    ],
)
def test_cache_follows_the_flags(args, gib):
    assert sized(llama(), args).cache_gib == gib


def test_every_gpu_holds_the_whole_mla_cache():
    assert sized(llama(**MLA), "-tp 8").cache_gib == 32


@pytest.mark.parametrize(
    ("config", "args", "gib"),
    [
        (llama(), "--cpu-offload-gb=4 -tp 2", 7),
        (llama(), "--cpu-offload-gb=40", 0),
        (llama(), "-q fp8", 7.5),
        (llama(), "-dp 2", 30),
        (llama(num_local_experts=8), "-dp 2", 15),
    ],
)
def test_weights_follow_the_flags(config, args, gib):
    assert sized(config, args).weights_gib == gib


def test_refusal_names_the_figures_and_the_ways_out():
    assert judge(pool="g6.12xlarge").reason == (
        "demo does not fit g6.12xlarge: its weights (15.0 GiB) and its KV cache for 131,072 tokens "
        "(16.0 GiB) need 31.0 GiB of memory and the L4 offers 22.4 GiB. Use a pool with more GPU memory "
        "(p4d, g6e, p5), or --max-model-len=40960, or `gpus: 2` with --tensor-parallel-size=2, "
        "or a smaller checkpoint."
    )


@pytest.mark.parametrize("args", ["", "--kv-cache-dtype=fp8", "--gpu-memory-utilization=0.75"])
def test_suggested_context_fits_with_room_to_spare(args):
    suggestion = re.search(r"--max-model-len=\d+", judge(args).reason)[0]
    fit = judge(f"{args} {suggestion}")
    assert (fit.fits, fit.warnings) == (True, ())


def test_no_length_is_promised_where_the_weights_are_unknown():
    assert "--max-model-len=auto" in judge("--max-model-len=1M", gib=None).reason


def test_cache_alone_only_warns_where_neither_weights_nor_context_is_stated():
    fit = judge(pool="g6f.4xlarge", gib=None)
    weights, cache = fit.warnings
    assert fit.fits
    assert "was not counted" in weights
    assert "set --max-model-len" in cache


def test_memory_share_limits_the_room():
    fit = judge("--max-model-len=1k --gpu-memory-utilization=0.5")
    assert "--gpu-memory-utilization=0.5 allows 11.2 GiB" in fit.reason
    assert "or --gpu-memory-utilization=0.9" in fit.reason


def test_declared_overhead_already_holds_the_cache():
    assert judge("--max-model-len=48K", requirements={"overheadGiB": 7}).fits


def test_mig_slice_is_named_and_never_spanned():
    reason = judge(pool="p5.48xlarge", resourceName="nvidia.com/mig-2g.20gb").reason
    assert "a mig-2g.20gb slice offers 20.0 GiB. Use a larger MIG slice, or --max-model-len=" in reason
    assert "tensor-parallel" not in reason
