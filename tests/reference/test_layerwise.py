"""Reading a checkpoint in pieces gives what transformers and compressed-tensors give for the whole."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from lab.tools import ROOT, VLLM_BIN, installed

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    program = [installed(VLLM_BIN / "python"), Path(__file__).with_name("tiny_models.py")]
    env = os.environ | {"PYTHONPATH": f"{ROOT / 'core'}:{ROOT / 'canary'}", "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [*program, tmp_path_factory.mktemp("tiny")], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "model",
    [
        "llama",
        "gpt2",
        "gemma2",
        "mixtral",
        "granitemoe",
        "gpt_oss",
        "gpt_oss MXFP4",
        "idefics3",
        "qwen3_5_text",
    ],
)
def test_the_scores_are_those_of_a_whole_load(outcomes, model):
    assert outcomes[model] == {"difference": pytest.approx(0, abs=1e-4), "sameChoices": True, "onDisk": True}


@pytest.mark.parametrize("context", [None, 32, 33])
def test_the_served_context_chooses_the_factors_of_long_rope(outcomes, context):
    assert outcomes[f"LongRoPE {context}"].get("difference", 1) < 1e-4, outcomes[f"LongRoPE {context}"]


@pytest.mark.parametrize(
    "scheme",
    [
        *("FP8", "FP8_DYNAMIC", "FP8_BLOCK", "W8A8", "W8A16", "W4A16", "W4A16_ASYM", "MXFP4"),
        *("fp8 FP8", "fp8 FP8_BLOCK", "modelopt FP8", "NVFP4", "modelopt NVFP4"),
    ],
)
def test_weights_are_unpacked_as_compressed_tensors_does(outcomes, scheme):
    found = outcomes[scheme]
    assert found.get("onDisk"), found
    assert found["weights"] <= 1e-6
    assert found["difference"] < 1e-4


def test_files_that_only_transformers_reads_are_loaded_whole(outcomes):
    assert outcomes["pickled"] == {
        "difference": pytest.approx(0, abs=1e-4),
        "sameChoices": True,
        "onDisk": False,
    }


@pytest.mark.parametrize(
    ("flaw", "message"),
    [
        ("no scale", "q_proj.weight has F8_E4M3 values and no scale"),
        ("no tensor", "lack 1 of its tensors, such as model.norm.weight"),
        ("no expert", "gate_up_proj has the shape [3, 192, 64]"),
        ("another block", "fit no layout that the checkpoint declares"),
        ("a smoothing scale", "pre_quant_scale may change the weight"),
        ("another method", "quantized as made-up"),
        ("cut short", "model.safetensors is cut short"),
        ("jamba", "loses its state"),
        ("misshapen", "do not go with its shape and type"),
    ],
)
def test_what_is_in_doubt_is_refused(outcomes, flaw, message):
    assert message in outcomes[flaw].get("refused", ""), outcomes[flaw]
