import json
import math
from pathlib import Path

import pytest
import yaml

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import read_preset
from gpuvet_canary.judge.reference import new_reference, parse_reference, read_reference, write_reference

CHECKPOINT = Checkpoint(commit="a" * 40, dtype="bfloat16", formats=("fp8",), weights_bytes=1_000_000)
REFERENCE = new_reference(
    "acme/chat", CHECKPOINT, [5, 6, 7, 8], [-1.5, -1e-7, -9999, -2], passed=["tool-call"], served_name="chat"
)


def checkpoint(**changes):
    return CHECKPOINT.model_copy(update=changes)


@pytest.fixture
def file(tmp_path):
    write_reference(tmp_path / "reference.json", REFERENCE)
    return tmp_path / "reference.json"


@pytest.mark.parametrize(
    "rewrite",
    [
        pytest.param(str.encode, id="as written"),
        pytest.param(lambda text: text.encode("utf-8-sig"), id="byte-order mark"),
        pytest.param(lambda text: text.encode("utf-16"), id="UTF-16"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode(), id="CRLF"),
        pytest.param(lambda text: yaml.safe_dump(json.loads(text)).encode(), id="YAML"),
        pytest.param(
            lambda text: text.replace("-2.0", "-2").encode(), id="whole numbers from the API server"
        ),
        pytest.param(
            lambda text: text.replace("{", '{"later": 1,', 1).encode(), id="a later release's field"
        ),
    ],
)
def test_a_reference_reads_back_however_it_was_saved(file, rewrite):
    file.write_bytes(rewrite(file.read_text()))
    assert read_reference(file) == REFERENCE


def test_the_file_pastes_into_a_preset(file, tmp_path):
    pasted = file.read_text().replace("\n", "\n    ")
    preset = tmp_path / "preset.yaml"
    preset.write_text(
        f"kind: Preset\nmetadata: {{name: a}}\nspec:\n  model: acme/chat\n  reference: {pasted}"
    )
    assert parse_reference(read_preset(preset).spec.reference, "spec.reference") == REFERENCE


@pytest.mark.parametrize(
    "cut",
    [lambda a, b: [a, b[:-1]], lambda a, b: [[], []], lambda a, b: [a], lambda a, b: [a, [-1863, *b[1:]]]],
)
def test_readings_that_were_damaged_in_pasting_are_bad_input(cut):
    stored = json.loads(Path(__file__).with_name("reference-v1.json").read_text())
    with pytest.raises(BadInput, match="halves"):
        parse_reference(stored | {"halves": cut(*stored["halves"])}, "spec.reference")


def test_a_file_of_version_1_still_opens():
    reference = read_reference(Path(__file__).with_name("reference-v1.json"))
    assert (reference.version, reference.model) == (1, "HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3, "logprobs": "another shape"}, "version 3.*upgrade gpuvet"),
        ({"version": "1"}, "version"),
        ({"text": "sha256:0"}, "another fixed text"),
        ({"logprobs": []}, "logprobs"),
        ({"logprobs": [math.nan]}, "logprobs"),
        ({"logprobs": [3.5]}, "logprobs"),
        ({"logprobs": [False]}, "logprobs"),
        ({"tokens": None}, "tokens"),
    ],
)
def test_a_damaged_or_newer_reference_is_bad_input(changes, message):
    with pytest.raises(BadInput, match=message):
        parse_reference(REFERENCE.to_json() | changes, "it")


@pytest.mark.parametrize("text", ["", "{}", "[1]", "kind: Preset", '{"version": 1, "logprobs": [-1', "\x00"])
def test_another_kind_of_file_is_bad_input(file, text):
    file.write_text(text)
    with pytest.raises(BadInput, match=file.name):
        read_reference(file)


@pytest.mark.parametrize(
    ("model", "held"),
    [
        ("acme/chat", CHECKPOINT),
        ("hf://Acme/Chat", None),
        ("acme/renamed", CHECKPOINT),
        ("/mnt/models", checkpoint(commit=None, weights_bytes=1_000_040)),
        ("pvc://models/chat", None),
    ],
)
def test_the_same_checkpoint_may_be_named_or_mounted_otherwise(model, held):
    REFERENCE.check_checkpoint(model, held)


@pytest.mark.parametrize(
    ("model", "held", "message"),
    [
        ("acme/other", None, "made for acme/chat, and this is acme/other"),
        ("acme/chat:Q4_K_M", CHECKPOINT, "this is acme/chat:Q4_K_M"),
        ("acme/chat", checkpoint(commit="b" * 40), "commit aaaaaaaaaaaa.*set `revision`"),
        ("/mnt/models", checkpoint(commit=None, formats=()), "fp8 weights, and this is unquantized"),
        ("/mnt/models", checkpoint(commit=None, weights_bytes=2_000_000), "1,000,000 bytes"),
    ],
)
def test_another_checkpoint_is_bad_input(model, held, message):
    with pytest.raises(BadInput, match=message):
        REFERENCE.check_checkpoint(model, held)


def test_a_running_server_is_matched_by_either_name():
    REFERENCE.check_served_name("chat")
    REFERENCE.check_served_name("acme/chat")
    with pytest.raises(BadInput, match="servedName"):
        REFERENCE.check_served_name("other")


def test_another_tokenizer_is_bad_input():
    REFERENCE.check_tokens((5, 6, 7, 8))
    with pytest.raises(BadInput, match="another tokenizer"):
        REFERENCE.check_tokens((5, 6, 7, 9))


@pytest.mark.parametrize("logprobs", [[], [math.nan], [12.5]])
def test_no_reference_is_made_from_what_are_not_log_probabilities(logprobs):
    with pytest.raises(CouldNotTell):
        new_reference("acme/chat", None, [1] * len(logprobs), logprobs)


@pytest.mark.parametrize("name", ["missing/reference.json", "."])
def test_a_path_that_cannot_be_written_is_bad_input(tmp_path, name):
    with pytest.raises(BadInput, match="cannot write"):
        write_reference(tmp_path / name, REFERENCE)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(file, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(BadInput, match="No space left"):
        write_reference(file, REFERENCE.model_copy(update={"model": "acme/other"}))
    assert read_reference(file) == REFERENCE
    assert list(file.parent.iterdir()) == [file]
