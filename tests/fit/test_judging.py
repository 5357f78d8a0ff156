import pytest

from gpuvet.fitting.fit import judge_fit, requirement
from gpuvet.fitting.suggestions import WEIGHTS_NOT_COUNTED
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.target import target_of_instance_type
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec

T4, A10G, L4, FOUR_L4 = "g4dn.xlarge", "g5.xlarge", "g6.xlarge", "g6.12xlarge"


def checkpoint(*formats, dtype="bfloat16", gib=None, **fields):
    return Checkpoint(dtype=dtype, formats=formats, weights_bytes=gib and gib * 2**30, **fields)


def judge(checkpoint, pool, **fields):
    target = target_of_instance_type(pool, load_catalog())
    return judge_fit("demo", checkpoint, PresetSpec(model="m", **fields), target, load_catalog())


def test_refusal_names_both_capabilities_and_the_way_out():
    assert judge(checkpoint("fp8"), A10G).reason == (
        "demo does not fit g5.xlarge: its FP8 weights need compute capability 8.9 and the A10G has 8.6. "
        "Use a pool of 8.9 or above (g6, g6e, p5), or a BF16 checkpoint."
    )


@pytest.mark.parametrize(
    ("model", "pool", "fields", "way_out"),
    [
        (checkpoint("fp8"), "a2-highgpu-1g", {}, "(g2-standard, a3-highgpu"),
        (checkpoint("fp8"), "Standard_NV36ads_A10_v5", {}, "ads_H100_v5"),
        (checkpoint(), T4, {}, "or --dtype=half."),
        (checkpoint(model_type="gemma3"), T4, {}, "or --dtype=float32."),
        (checkpoint("mxfp4-weight-only"), T4, {}, "or an FP16 checkpoint."),
        (checkpoint(), A10G, {"args": ["-q", "fp8"]}, "or no --quantization."),
        (checkpoint(gib=60), FOUR_L4, {}, "`gpus: 4` with --tensor-parallel-size=4"),
        (checkpoint(), L4, {"gpus": 4}, "g5.12xlarge"),
    ],
)
def test_way_out_suits_the_refusal(model, pool, fields, way_out):
    assert way_out in judge(model, pool, **fields).reason


@pytest.mark.parametrize(
    ("model", "fields", "required"),
    [
        (checkpoint(), {"args": ["--dtype", "half"]}, "7.5"),
        (checkpoint(), {"args": ["--dtype=half", "--dtype=auto"]}, "8.0"),
        (checkpoint(dtype="float16"), {"args": ["--dtype=bfloat16"]}, "8.0"),
        (checkpoint("fp8"), {"args": ["--dtype=half"]}, "8.9"),
        (checkpoint(), {"args": ["--quantization=fp8"]}, "8.9"),
        (checkpoint("nvfp4-weight-only"), {"args": ["--quantization=modelopt_fp4"]}, "8.0"),
        (checkpoint(), {"requirements": {"minComputeCapability": 10.0}}, "10.0"),
        (checkpoint("fp8"), {"requirements": {"minComputeCapability": 8.0}}, "8.9"),
        (None, {"requirements": {"minComputeCapability": 8.9}}, "8.9"),
        (None, {}, "7.5"),
    ],
)
def test_highest_need_wins(model, fields, required):
    assert str(requirement(model, PresetSpec(model="m", **fields)).compute_capability) == required


@pytest.mark.parametrize(
    ("model", "pool", "fields", "cause"),
    [
        (checkpoint(gib=22), L4, {}, None),
        (checkpoint(gib=23), L4, {}, "Memory"),
        (checkpoint(gib=40), FOUR_L4, {"gpus": 2}, None),
        (checkpoint(gib=40, dtype="float32"), L4, {}, None),
        (checkpoint(gib=40, dtype=None), L4, {}, None),
        (checkpoint(gib=15), L4, {"args": ["--dtype=float32"]}, "Memory"),
        (checkpoint(gib=40), L4, {"args": ["--quantization=fp8"]}, None),
        (checkpoint(gib=40), L4, {"args": ["--cpu-offload-gb=24"]}, None),
        (checkpoint(gib=40), L4, {"args": ["-pp=2", "--nnodes=2"]}, None),
        (checkpoint(gib=14), "p5.48xlarge", {"resourceName": "nvidia.com/mig-1g.10gb"}, "Memory"),
        (None, L4, {"requirements": {"weightsGiB": 14, "overheadGiB": 9}}, None),
        (None, L4, {"requirements": {"weightsGiB": 14, "overheadGiB": 14}}, "Memory"),
        (checkpoint(gib=1), L4, {"requirements": {"weightsGiB": 30}}, "Memory"),
        (None, L4, {"gpus": 2}, "GpuCount"),
        (checkpoint(), FOUR_L4, {"args": ["-tp", "4", "-pp", "2"]}, "GpuCount"),
        (checkpoint(), L4, {"args": ["-tp", "many"]}, None),
    ],
)
def test_size_refuses_only_what_certainly_cannot_fit(model, pool, fields, cause):
    fit = judge(model, pool, **fields)
    assert (fit.fits, fit.cause) == (cause is None, cause)


@pytest.mark.parametrize(
    ("gib", "fields", "worth_testing"),
    [
        (5, {}, False),
        (5, {"fallback": "test"}, True),
        (50, {"fallback": "test"}, False),
        (5, {"fallback": "test", "gpus": 2}, False),
    ],
)
def test_fallback_waives_only_the_capability(gib, fields, worth_testing):
    fit = judge(checkpoint("fp8", gib=gib), A10G, **fields)
    assert (fit.fits, fit.worth_testing) == (False, worth_testing)
    assert "8.9 and the A10G has 8.6" in fit.reason


@pytest.mark.parametrize(
    ("model", "pool", "fields", "warning"),
    [
        (checkpoint("fp8-block"), L4, {}, "Marlin"),
        (checkpoint("int8-w8a8"), "p6-b200.48xlarge", {}, "W8A8"),
        (checkpoint("gptq-act-order"), L4, {}, "desc_act"),
        (checkpoint("int4-fp8"), L4, {}, "exactly 9.0"),
        (checkpoint("bitsandbytes"), L4, {}, "plugin"),
        (checkpoint("tomorrow"), L4, {}, "not known"),
        (checkpoint(fp8_kv_cache=True), A10G, {}, "KV cache"),
        (checkpoint(), A10G, {"args": ["--kv-cache-dtype=fp8_e4m3"]}, "KV cache"),
        (checkpoint(), FOUR_L4, {"args": ["-tp=2"]}, "gpus: 2"),
        (checkpoint(gib=21), L4, {}, "tight"),
        (checkpoint("fp8", "fp4-experts"), L4, {}, "from 9.0"),
        (checkpoint("gguf"), L4, {}, "vllm-gguf-plugin"),
        (checkpoint(model_type="gemma2"), T4, {"args": ["--dtype=half"]}, "rejects float16"),
        (checkpoint("mxfp4-weight-only"), L4, {"args": ["--dtype=half"]}, "bfloat16"),
        (checkpoint(), L4, {"args": ["--max-model-len=1.5K"]}, "not known"),
        (checkpoint(attention_heads=9), FOUR_L4, {"gpus": 2, "args": ["-tp=2"]}, "9 attention heads"),
        (checkpoint(gib=30), FOUR_L4, {"gpus": 2}, "add --tensor-parallel-size=2"),
        (checkpoint(gib=30), L4, {"args": ["--config=/etc/vllm.yaml"]}, "--config"),
    ],
)
def test_what_is_uncertain_only_warns(model, pool, fields, warning):
    fit = judge(model, pool, **fields)
    assert fit.fits
    assert [warning in text for text in fit.warnings if text != WEIGHTS_NOT_COUNTED] == [True]


def test_refused_nvfp4_points_to_the_fallback():
    assert "fallback: test" in judge(checkpoint("nvfp4"), A10G).warnings[0]
