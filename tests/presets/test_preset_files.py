import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from gpuvet.base.documents import parse_objects
from gpuvet.base.errors import BadInput
from gpuvet.base.schema import parse
from gpuvet.objects.capability import Capability
from gpuvet.objects.preset import PresetSpec, read_preset

CLEAN = """\
apiVersion: gpuvet.io/v1alpha1
kind: Preset
metadata:
  name: chat
spec:
  model: org/model
  args: [--max-model-len, "4096"]
  requirements: {minComputeCapability: "10.0"}
"""
AS_DATA = yaml.safe_load(CLEAN)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "preset.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_preset(path)

    return read


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        f"---\n# nothing\n---\n{CLEAN}---\n---\n",
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [AS_DATA]}),
        json.dumps(AS_DATA, indent="\t"),
        CLEAN.replace('"10.0"', "10.0").replace('"4096"', "4096"),
        CLEAN + "  env:\n  nodeSelector:\n",
        CLEAN.replace("  name: chat", "  name: chat\n  creationTimestamp: 2026-01-01T00:00:00Z"),
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(read, saved):
    assert read(saved) == read(CLEAN)
    assert read(saved).spec.requirements.min_compute_capability == Capability(10, 0)


@pytest.mark.parametrize(
    ("saved", "says"),
    [
        (CLEAN + "  fallbak: test\n", "unknown field spec.fallbak (did you mean fallback?)"),
        (CLEAN + "  hf_config_path: a/b\n", "did you mean hfConfigPath?"),
        (CLEAN + "  overrides: [{class: h100, gpu: 1}]\n", "spec.overrides[0].gpu (did you mean gpus?)"),
        (CLEAN + "  gpus: 0\n", "spec.gpus"),
        (CLEAN + "  model: other/model\n", "line 9: not valid YAML: model is given twice"),
        (CLEAN + "  prompts: [{prompt: a, expect: '('}]\n", "not a regular expression"),
        (CLEAN + "  nodeSelector: {gpuvet.io/fp8: true}\n", "put it in quotes"),
        (CLEAN.replace('"10.0"', "89"), "such as 8.9"),
        (CLEAN.replace("chat", "x" * 64), "label key"),
        (CLEAN.replace("org/model", "--help"), "spec.model"),
        (CLEAN.replace("  model: org/model\n", ""), "spec.model is required"),
        (f"{CLEAN}---\n{CLEAN}", "holds 2 Presets"),
        (f"kind: ConfigMap\n---\n\ufeff{CLEAN}", "remove the byte-order mark"),
        ("kind: Pod\n", "it has Pod"),
        ("", "it has nothing"),
        ("just words", "plain value"),
        (b"caf\xe9: 1", "not UTF-8"),
        pytest.param("a: " + "[" * 100_000, "nested more than 100", id="deep"),
        pytest.param("#" * (16 * 2**20 + 1), "larger than 16 MiB", id="large"),
        ("a: &a [*a]", "aliases"),
        ("k0: &k0 [x]\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}, *k{n}]\n" for n in range(60)), "aliases"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(read, saved, says):
    with pytest.raises(BadInput) as error:
        read(saved)
    assert says in str(error.value)


def test_an_error_does_not_quote_a_secret(read):
    for broken in ("  env: [{name: HF_TOKEN, value: hf_s3cret, }}]\n", "  env: {HF_TOKEN: hf_s3cret}\n"):
        with pytest.raises(BadInput) as error:
            read(CLEAN + broken)
        assert "s3cret" not in str(error.value)


YAML_PIECES = [
    *"[]{}:,-?|>\"'#\n\t =",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "!!set ",
    "!!bool ",
    "kind",
    "List",
    "items",
]


@given(st.lists(st.sampled_from([*YAML_PIECES, ": ", "0x", "1", "---\n"])).map("".join) | st.text())
def test_any_text_is_read_or_refused(text):
    try:
        objects = parse_objects(text, "file")
    except BadInput as error:
        objects = [{"refused": str(error)}]
    assert all(isinstance(item, dict) and item for item in objects)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=5), inner, max_size=2),
)
FIELDS = [field.alias for field in PresetSpec.model_fields.values()]


@given(st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2))
def test_any_spec_that_is_accepted_survives_a_round_trip(fields):
    try:
        spec = parse(PresetSpec, {"model": "a/b", **fields}, "file")
    except BadInput:
        return
    assert parse(PresetSpec, spec.to_json(), "file").to_json() == spec.to_json()


def test_json_may_escape_a_character_as_a_whole_surrogate_pair():
    assert parse_objects(r'{"a": "\ud83d\ude00"}', "f") == [{"a": "\U0001f600"}]
    for text in (r'{"a": "\ud83d"}', '{"a": 1, "a": 2}'):
        with pytest.raises(BadInput):
            parse_objects(text, "f")


def test_a_leading_zero_is_octal_only_in_a_file_mode():
    (found,) = parse_objects("{revision: 0123456, defaultMode: 0644, gpus: 0}", "f")
    assert found == {"revision": "0123456", "defaultMode": 0o644, "gpus": 0}


def test_what_kubectl_or_pyyaml_takes_for_text_stays_text():
    doubtful = ["1:30", "1:30.5", "y", "1e3", "089", "1" * 40]
    (found,) = parse_objects(f"values: [{', '.join(doubtful)}, 0x1F, 1_0, 0.5, on]", "f")
    assert found["values"] == [*doubtful, 31, 10, 0.5, True]


def test_reading_stops_at_too_many_values(monkeypatch):
    monkeypatch.setattr("gpuvet.base.documents.MAX_VALUES", 1000)
    with pytest.raises(BadInput, match="more than 1,000 values"):
        parse_objects("a: [" + "a," * 2000 + "[" * 200, "f")
