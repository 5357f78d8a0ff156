import codecs
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.fitting.fit import requirement
from gpuvet.hub import read_checkpoint
from gpuvet.models.checkpoint import summarise
from gpuvet.models.files import Files
from gpuvet.objects.preset import PresetSpec
from tests.fit.configs import FP8, compressed, modelopt, numbers, plain, quantized, write_checkpoint

F8, F4, I4, I8 = numbers("float", 8), numbers("float", 4, group_size=16), numbers("int", 4), numbers("int", 8)
MX4, MX8 = numbers("float", 4, group_size=32), numbers("float", 8, group_size=32)

NEEDS = {
    "bf16": (plain(), "8.0"),
    "fp16": (plain("float16"), "7.5"),
    "fp32": (plain("float32"), "7.5"),
    "no dtype": ({}, "7.5"),
    "dtype only in text_config": ({"dtype": None, "text_config": {"dtype": "bfloat16"}}, "8.0"),
    "null quantization": (plain(quantization_config=None, text_config=None), "8.0"),
    "compressed-tensors FP8": (FP8, "8.9"),
    "weight-only FP8": (compressed((F8, None)), "8.9"),
    "vLLM fp8": (quantized(quant_method="FP8"), "8.9"),
    "fbgemm": (quantized(quant_method="fbgemm_fp8"), "8.9"),
    "ModelOpt FP8": (quantized(quant_method="modelopt", quant_algo="FP8"), "8.9"),
    "NVFP4": (compressed((F4, F4)), "10.0"),
    "weight-only NVFP4": (compressed((F4, None)), "7.5"),
    "named NVFP4, yet weight-only": (
        quantized(quant_algo="NVFP4", config_groups={"g": {"weights": F4}}),
        "7.5",
    ),
    "int4": (compressed((I4, None)), "7.5"),
    "int4 with bf16": (compressed((I4, None), dtype="bfloat16"), "8.0"),
    "int8": (compressed((I8, I8)), "7.5"),
    "AWQ": (quantized(quant_method="awq", bits=4), "7.5"),
    "MXFP4": (quantized(quant_method="mxfp4"), "8.0"),
    "weight-only MXFP4": (compressed((MX4, None)), "8.0"),
    "MXFP4 with activations": (compressed((MX4, MX4)), "10.0"),
    "MXFP8": (compressed((MX8, MX8)), "10.0"),
    "weight-only MXFP8": (compressed((MX8, None)), "8.9"),
    "the highest group": (compressed((I4, None), (F4, F4), (F8, F8)), "10.0"),
    "a named scheme": (quantized(config_groups={"FP8_DYNAMIC": ["Linear"]}), "8.9"),
    "only the KV cache": (quantized(quant_method="compressed-tensors", kv_cache_scheme=F8), "7.5"),
    "compression_config": (plain(compression_config=FP8["quantization_config"]), "8.9"),
    "in text_config": ({"text_config": FP8}, "8.9"),
    "the top level first": (quantized(quant_method="awq") | {"text_config": FP8}, "7.5"),
    "FP4 experts run on Hopper": (quantized(quant_method="fp8") | {"expert_dtype": "fp4"}, "8.9"),
    "Quark": (quantized(quant_method="quark", global_quant_config={"weight": {"dtype": "fp8_e4m3"}}), "8.9"),
    **{
        f"only the packing {packing}": (
            quantized(quant_method="compressed-tensors", format=packing),
            required,
        )
        for packing, required in {
            "float-quantized": "8.9",
            "nvfp4-pack-quantized": "10.0",
            "mxfp4-pack-quantized": "8.0",
            "mxfp8-quantized": "10.0",
            "pack-quantized": "7.5",
        }.items()
    },
    "groups outrank the packing": (
        quantized(format="nvfp4-pack-quantized", config_groups={"g": {"weights": F4}}),
        "7.5",
    ),
    "an unknown method": (quantized(quant_method="tomorrow"), "7.5"),
}


def read(folder, config, files=None):
    return read_checkpoint(PresetSpec(model=write_checkpoint(folder, config, files)))


def need(checkpoint):
    return str(requirement(checkpoint, PresetSpec(model="m")).compute_capability)


@pytest.mark.parametrize(("config", "required"), NEEDS.values(), ids=NEEDS)
def test_config_sets_the_requirement(tmp_path, config, required):
    assert need(read(tmp_path, config)) == required


def mixed(*algorithms):
    return modelopt("MIXED_PRECISION", quantized_layers={a: {"quant_algo": a} for a in algorithms})


@pytest.mark.parametrize(
    ("side_file", "required"),
    [
        (modelopt("FP8"), "8.9"),
        (modelopt("NVFP4"), "10.0"),
        (modelopt("W4A16_NVFP4"), "7.5"),
        (modelopt("MXFP8"), "10.0"),
        (modelopt(None, kv_cache_quant_algo="FP8"), "7.5"),
        (mixed("FP8", "W4A16_NVFP4"), "8.9"),
        (mixed("FP8", "NVFP4"), "10.0"),
    ],
)
@pytest.mark.parametrize("config", [plain("float16"), quantized(quant_method="modelopt")])
def test_modelopt_side_file_sets_the_requirement(tmp_path, config, side_file, required):
    assert need(read(tmp_path, config, {"hf_quant_config.json": side_file})) == required


@pytest.mark.parametrize(
    ("config", "name"),
    [
        (quantized(quant_method="fp8", weight_block_size=[128, 128]), "fp8-block"),
        (compressed((F8 | {"block_structure": [128, 128]}, F8)), "fp8-block"),
        (compressed((I8, I8)), "int8-w8a8"),
        (compressed((I4, F8)), "int4-fp8"),
        (quantized(quant_method="gptq", desc_act=True, group_size=128), "gptq-act-order"),
        (quantized(quant_method="gptq", desc_act=True, group_size=-1), "int-weight-only"),
        (quantized(quant_method="bitsandbytes", load_in_4bit=True), "bitsandbytes"),
        (quantized(quant_method="fp8") | {"expert_dtype": "fp4"}, "fp4-experts"),
    ],
)
def test_formats_that_warn_are_recognised(tmp_path, config, name):
    assert name in read(tmp_path, config).formats


def test_config_that_names_no_model_is_noted(tmp_path):
    assert "names no model_type" in read(tmp_path, {}).notes[0]


def test_quantization_config_outranks_the_side_file(tmp_path):
    assert need(read(tmp_path, FP8, {"hf_quant_config.json": modelopt("NVFP4")})) == "8.9"


def test_mistral_params_stand_in_for_the_config(tmp_path):
    assert (
        need(read(tmp_path, None, {"params.json": {"quantization": {"qformat_weight": "fp8_e4m3"}}})) == "8.9"
    )


def test_byte_order_mark_changes_nothing(tmp_path):
    assert read(tmp_path, codecs.BOM_UTF8 + json.dumps(FP8).encode()) == read(tmp_path, FP8)


@pytest.mark.parametrize(
    "config",
    [None, b"", b'{"a": ', b"[]", b"\xff\x00", b"[" * 100_000, plain(quantization_config="fp8")],
    ids=["missing", "empty", "cut short", "a list", "binary", "too deep", "quantization as text"],
)
def test_broken_config_is_bad_input(tmp_path, config):
    with pytest.raises(BadInput, match=r"config\.json"):
        read(tmp_path, config)


def test_missing_folder_is_named(tmp_path):
    with pytest.raises(BadInput, match="absent does not exist"):
        read_checkpoint(PresetSpec(model=str(tmp_path / "absent")))


def test_bare_name_on_disk_is_a_path(tmp_path, monkeypatch, hub):
    write_checkpoint(tmp_path / "acme" / "tiny", FP8)
    monkeypatch.chdir(tmp_path)
    assert read_checkpoint(PresetSpec(model="acme/tiny")).formats == ("fp8",)
    assert not hub.requests


def test_caller_with_another_disk_cannot_tell_for_a_path(tmp_path):
    with pytest.raises(CouldNotTell):
        read_checkpoint(PresetSpec(model=write_checkpoint(tmp_path, FP8)), disk=False)


@pytest.mark.parametrize("model", ["pvc://models/tiny", "oci://registry.example/tiny:1"])
def test_unmounted_source_points_to_requirements(model):
    with pytest.raises(CouldNotTell, match="requirements"):
        read_checkpoint(PresetSpec(model=model))


INDEX = "model.safetensors.index.json"


def index(total, *shards):
    return {"metadata": {"total_size": total}, "weight_map": {s: f"{s}.safetensors" for s in shards}}


@pytest.mark.parametrize(
    ("files", "size"),
    [
        ({}, None),
        ({INDEX: index(9000)}, 9000),
        ({INDEX: {"metadata": {"total_size": 9e3}}}, 9000),
        ({INDEX: index("many")}, None),
        ({INDEX: index(9000, "a", "b"), "a.safetensors": 4000}, 9000),
        ({INDEX: index(9000, "a"), "a.safetensors": 135}, 9000),
        ({INDEX: index(9000, "a"), "a.safetensors": 4000}, 4000),
        ({INDEX: index(9000, "a", "b"), "model.safetensors": 4000}, 4000),
        ({"a.safetensors": 3, "b.safetensors": 4, "pytorch_model.bin": 50}, 7),
        ({"consolidated.safetensors": 6, "a.safetensors": 3, "b.safetensors": 4}, 6),
        ({"pytorch_model.bin": 5, "optimizer.bin": 50, "training_args.bin": 50}, 5),
        (
            {
                "a.safetensors": 3,
                "old.safetensors": 50,
                "model.safetensors.index.json": {"weight_map": {"x": "a.safetensors", "y": "a.safetensors"}},
            },
            3,
        ),
    ],
)
def test_only_files_that_vllm_loads_are_counted(tmp_path, files, size):
    assert read(tmp_path, plain(), files).weights_bytes == size


KEYS = st.sampled_from(
    [
        "dtype",
        "text_config",
        "quantization",
        "quantization_config",
        "quant_method",
        "quant_algo",
        "quantized_layers",
        "config_groups",
        "weights",
        "input_activations",
        "type",
        "num_bits",
        "group_size",
        "kv_cache_scheme",
        "global_quant_config",
        "weight",
    ]
)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["fp8", "float", "", "\x1b"])
)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


@settings(derandomize=True, database=None, deadline=None)
@given(st.dictionaries(KEYS, VALUES))
def test_values_of_any_type_are_tolerated(side_file):
    contents = {"config.json": plain(), "hf_quant_config.json": side_file}
    checkpoint = summarise(Files("m", dict.fromkeys(contents), contents.__getitem__))
    assert need(checkpoint) in ("8.0", "8.9", "10.0")
