"""Whatever needs a Preset's tokenizer names the one that the engine is given."""

import json

import pytest

from gpuvet.engines.flags import Flags
from gpuvet.engines.tokenizer import config_source, tokenizer_source
from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.cpu_reading import _request
from gpuvet_canary.engines.vllm.launch import effective_args, engine_command
from tests.stacks.samples import CHECKPOINTS

COMMIT = "790f0576d2d7"


def given(spec):
    """As vLLM reads the canary's command."""
    return Flags(effective_args(spec.model_copy(update={"command": (), "args": engine_command(spec, 9)})))


@pytest.mark.parametrize(
    ("fields", "args", "expected"),
    [
        ({"tokenizer": "c/d"}, ["--tokenizer=a/b"], ("c/d", "main")),
        ({"tokenizer": "a/b"}, ["--tokenizer=c/d"], ("a/b", COMMIT)),
        ({}, ["--tokenizer", "c/d"], ("c/d", "main")),
        ({}, ["--tokenizer=c/d", "--tokenizer-revision=v1"], ("c/d", "v1")),
        ({"tokenizer": "c/d"}, ["--revision=v2"], ("c/d", "v2")),
        ({}, ["--config=vllm.yaml"], ("e/f", "main")),
        ({"tokenizer": "a/b"}, ["--config=vllm.yaml"], ("a/b", COMMIT)),
    ],
)
def test_the_engine_and_a_reference_get_the_same_tokenizer(fields, args, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "vllm.yaml").write_text(json.dumps({"tokenizer": "e/f"}))
    spec = PresetSpec(model="a/b", revision=COMMIT, args=args, **fields)
    engine, flags = given(spec), Flags(effective_args(spec))
    revision = engine.value("--tokenizer-revision") or engine.value("--revision")
    assert (engine.value("--tokenizer"), revision) == expected
    assert tokenizer_source(spec, flags) == expected[0]
    checkpoint = CHECKPOINTS["org/plain"].model_copy(update={"commit": COMMIT})
    reference = _request(spec, checkpoint, flags, "float32")["tokenizer"]
    assert (reference["pretrained_model_name_or_path"], reference["revision"]) == expected


@pytest.mark.parametrize(("field", "flag", "revision"), [("a/b", "c/d", COMMIT), ("c/d", "a/b", None)])
def test_the_config_that_wins_decides_whether_the_commit_is_passed(field, flag, revision):
    spec = PresetSpec(model="a/b", revision=COMMIT, hf_config_path=field, args=[f"--hf-config-path={flag}"])
    assert given(spec).value("--hf-config-path") == config_source(spec, gguf=False) == field
    assert given(spec).value("--revision") == revision
