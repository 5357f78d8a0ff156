import pytest

from tests.fit.configs import FP8, llama, modelopt, plain, quantized
from tests.fit.judging import judged

LONGER = "VLLM_ALLOW_LONG_MAX_MODEL_LEN"
AWQ, BLOCK_FP8 = quantized(quant_method="awq"), quantized(quant_method="fp8", weight_block_size=[128, 128])


def short(**fields):
    return plain(max_position_embeddings=8192, **fields)


def roped(kind, **fields):
    return short(rope_scaling={"rope_type": kind, "factor": 4.0, **fields})


@pytest.mark.parametrize(("engine", "flag"), [("vllm", "--max-model-len"), ("sglang", "--context-length")])
@pytest.mark.parametrize(
    ("config", "longest"),
    [
        (short(), 8192),
        ({"model_type": "llava", "text_config": short()}, 8192),
        (short(model_max_length=32768), 32768),
        (roped("linear"), 32768),
        (roped("llama3", original_max_position_embeddings=8192), 8192),
        (roped("yarn", original_max_position_embeddings=2048), 8192),
        (roped("yarn", original_max_position_embeddings=8192), 32768),
        (short(rope_parameters={"full_attention": {"rope_type": "linear", "factor": 2}}), 16384),
        (short(rope_scaling={"factor": float("inf")}), 8192),
    ],
)
def test_context_may_be_as_long_as_the_models_and_no_longer(config, longest, engine, flag):
    assert judged(config, f"{flag}={longest}", engine=engine).rejections == ()
    [rejection] = judged(config, f"{flag}={longest + 1}", engine=engine).rejections
    assert f"{flag}={longest + 1} for a model whose context is {longest:,} tokens" in rejection


@pytest.mark.parametrize(
    ("config", "args", "fields", "is_rejected"),
    [
        (short(), "", {"env": [{"name": LONGER, "value": "0"}]}, True),
        (short(), '--hf-overrides={"is_matryoshka":true}', {}, True),
        (short(), "--distributed-executor-backend=ray", {}, True),
        (short(), "", {"env": [{"name": LONGER, "value": "1"}]}, False),
        (short(), "", {"env": [{"name": LONGER, "valueFrom": {"configMapKeyRef": {}}}]}, False),
        (short(), "", {"command": ["env", f"{LONGER}=1", "vllm", "serve"]}, False),
        (short(), "", {"command": ["/start.sh"]}, False),
        (short(), "", {"beside": ["params.json"]}, False),
        (short(), '--hf-overrides={"max_position_embeddings":65536}', {}, False),
        (short(), '--rope-scaling={"factor":8}', {}, False),
        (short(), "--config=flags.yaml", {}, False),
        (plain(), "", {}, False),
    ],
)
def test_longer_context_is_rejected_only_where_nothing_can_allow_it(config, args, fields, is_rejected):
    assert bool(judged(config, f"--max-model-len=64K {args}", **fields).rejections) is is_rejected


@pytest.mark.parametrize(
    ("config", "method", "rejected_by"),
    [
        (AWQ, "gptq", "vllm sglang"),
        (AWQ, "fp8", "vllm sglang"),
        (FP8, "fp8", "vllm sglang"),
        (BLOCK_FP8, "compressed-tensors", "vllm sglang"),
        (plain(), "awq", "vllm sglang"),
        (BLOCK_FP8, "modelopt_fp4", "vllm"),
        (AWQ, "w8a8_fp8", "sglang"),
        (AWQ, "awq_marlin", ""),
        (AWQ, "moe_wna16", ""),
        (AWQ, "from_a_plugin", ""),
        (FP8, "compressed-tensors", ""),
        (FP8, "w8a8_fp8", ""),
        (plain(), "fp8", ""),
        (plain(quantization_config=modelopt("FP8")), "fp8", ""),
        (quantized(quant_method="mxfp4"), "fp8", ""),
    ],
)
def test_quantization_flag_must_agree_with_the_checkpoint(config, method, rejected_by):
    engines = ("vllm", "sglang")
    found = [name for name in engines if judged(config, f"--quantization={method}", engine=name).rejections]
    assert found == rejected_by.split()


def test_side_file_may_hold_the_quantization():
    assert judged(plain(), "-q gptq", beside=["quantize_config.json"]).rejections == ()


def test_node_is_left_to_its_canary_since_an_image_may_set_the_variable():
    fit = judged(llama(max_position_embeddings=8192), "--max-model-len=16K")
    assert fit.worth_testing
    assert "--max-model-len=16384" in fit.warnings[0]
