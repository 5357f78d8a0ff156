import contextlib
import copy
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuvet.base.errors import BadInput
from gpuvet.objects.preset import Preset
from gpuvet.records.preset_status import read_spec
from tests.stacks import samples
from tests.stacks.samples import EXAMPLES, converted, example, findings

SETS = [
    *map(example, ("kaito", "kserve", "ome", "giant-swarm")),
    [*example("nodepool"), samples.preset() | {"metadata": {"name": "qwen3-5-9b-fp8"}}],
    [samples.predictor(storageUri="hf://org/fp8", args=["--model_name=a"])],
    [samples.scripted("A=1 exec vllm serve /mnt/models $@", "--x", env=[{"name": "B", "value": "$(A)"}])],
    [
        samples.llm(
            pod={"volumes": [{"name": "v"}]}, main={"volumeMounts": [{"name": "v", "mountPath": "/v"}]}
        )
    ],
]
ODD = [None, True, -1, 0, 8.9, 10**30, float("nan"), "", " ", "a\0b", "é", "$(X)", "'", "/", "s3://", "hf://"]
ODD += [[], {}, [None], [[]], [1], [{}], {1: 2}, {"name": {}}, b"bytes", {"a"}]


def places(value):
    for key in (
        list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from places(value[key])


@settings(max_examples=400)
@given(st.sampled_from(SETS), st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(ODD)), max_size=3))
def test_a_mutated_manifest_gives_valid_presets_or_bad_input(objects, mutations):
    objects = copy.deepcopy(objects)
    for where, value in mutations:
        spots = [spot for item in objects for spot in places(item)]
        holder, key = spots[where % len(spots)]
        holder[key] = copy.deepcopy(value)
    with contextlib.suppress(BadInput):
        for preset in filter(None, (conversion.preset for conversion in converted(*objects))):
            text = json.dumps(preset, allow_nan=False)
            assert read_spec(Preset.model_validate_json(text).name, preset["spec"])[1] is None
    for on in ([], ["p5.48xlarge"]):
        with contextlib.suppress(BadInput):
            findings(*objects, on=on)


@given(st.text("ab =$(){}'\"\\`;|&<>#\n@", max_size=30))
def test_any_script_is_read_or_named(text):
    with contextlib.suppress(BadInput):
        (conversion,) = converted(samples.scripted(f"vllm serve /mnt/models {text}"))
        assert conversion.preset or conversion.draft.gaps


@pytest.mark.parametrize("name", ["kaito", "kserve", "ome", "giant-swarm"])
def test_how_the_objects_are_saved_changes_nothing(gpuvet, tmp_path, name):
    clean, objects = gpuvet("import", EXAMPLES / f"{name}.yaml"), example(name)
    windows = "\ufeff---\n---\n" + (EXAMPLES / f"{name}.yaml").read_text() + "---\n"
    (tmp_path / "windows").write_text(windows, newline="\r\n")
    (tmp_path / "list").write_text(json.dumps({"kind": "List", "items": objects[::-1]}))
    for i, item in enumerate(objects):
        (tmp_path / f"part{i}").write_text(yaml.safe_dump(item, sort_keys=False))
    for paths in ([tmp_path / "windows"], [tmp_path / "list"], sorted(tmp_path.glob("part*"))):
        assert gpuvet("import", *paths) == clean


def test_standard_input_is_a_file(run_gpuvet):
    done = run_gpuvet("import", "-", "-o", "json", stdin=(EXAMPLES / "kaito.yaml").read_text())
    assert json.loads(done.stdout)["items"][0]["spec"]["model"] == "microsoft/phi-4"


@pytest.mark.parametrize("command", ["import", "check"])
@pytest.mark.parametrize(
    ("item", "says"),
    [
        (samples.config_map("c", {}), "the files hold ConfigMap"),
        ([samples.llm(), samples.workspace() | {"kind": "WorkSpace"}], "did you mean Workspace?"),
        (samples.llm(main={"args": "--a"}), "spec.template.containers[0].args should be a list"),
        (samples.llm(main={"arg": []}), "containers[0].arg is not known (did you mean args?)"),
        (samples.llm(pod={"nodeSelecter": {}}), "did you mean nodeSelector?"),
        (samples.workspace(confg="flags"), "did you mean config?"),
        (samples.serving_preset(requirements={"minComputCapability": 9}), "mean minComputeCapability?"),
        (samples.serving_preset(requirements={"wieghtsGiB": 9}), "did you mean weightsGiB?"),
    ],
)
def test_bad_input_is_named(gpuvet, tmp_path, command, item, says):
    (tmp_path / "a.json").write_text(json.dumps(item))
    done = gpuvet(command, tmp_path / "a.json")
    assert (done.code, done.out) == (2, "")
    assert says in done.err


def test_real_siblings_and_the_users_own_keys_are_no_typos():
    service = samples.predictor(storageUri="hf://org/plain", tags=["a"])
    runtime = samples.ome_runtime(workers={})
    found = converted(service, samples.config_map("c", {"presets.yaml": ""}), samples.ome_model(), runtime)
    assert [conversion.name for conversion in found] == ["chat", "base"]
