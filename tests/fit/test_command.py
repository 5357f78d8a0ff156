import json
import sys

import pytest

from gpuvet.gpus.reading import Gpu, Reading
from gpuvet_cli.main import main
from tests.fit.configs import FP8, plain, write_checkpoint


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    """Runs the command beside two checkpoints, and returns its exit code and output."""
    write_checkpoint(tmp_path / "fp8", FP8)
    write_checkpoint(tmp_path / "bf16", plain(), {"model.safetensors": 2**20})
    monkeypatch.chdir(tmp_path)

    def run(arguments, **spec):
        preset = {"kind": "Preset", "metadata": {"name": "demo"}, "spec": spec}
        (tmp_path / "preset.yaml").write_text(json.dumps(preset))
        monkeypatch.setattr(sys, "argv", ["gpuvet", "fit", *arguments.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr().out
        return ended.value.code, json.loads(output) if "-o json" in arguments else output

    return run


def test_first_pool_that_fits_is_chosen(fit):
    pools = "--instance-type g5.xlarge --instance-type g6.xlarge --instance-type p5.48xlarge"
    code, document = fit(f"./fp8 {pools} -o json")
    assert (code, document["instanceType"], document["computeCapability"]) == (0, "g6.xlarge", "8.9")
    assert [pool["name"] for pool in document["skipped"]] == ["g5.xlarge"]
    assert "Skipped: ./fp8 does not fit g5.xlarge" in fit(f"./fp8 {pools}")[1]


def test_every_refusal_is_given_where_no_pool_fits(fit):
    code, document = fit("./fp8 --instance-type g5.xlarge --instance-type g4dn.xlarge -o json")
    assert (code, document["fits"], document["instanceType"]) == (1, False, None)
    assert "A10G" in document["reason"]
    assert "T4" in document["reason"]


def test_vllm_flags_count(fit):
    assert fit("./bf16 --gpu t4")[0] == 1
    assert fit("./bf16 --gpu t4 -- --dtype half")[0] == 0
    assert fit("-f preset.yaml --gpu t4 -- --dtype half", model="./bf16")[0] == 0


def test_override_follows_each_pool(fit):
    overrides = [{"class": "a10g", "gpus": 4}]
    pools = "--instance-type g5.xlarge --instance-type g6.xlarge"
    _, document = fit(f"-f preset.yaml {pools} -o json", model="./bf16", overrides=overrides)
    assert (document["instanceType"], document["skipped"][0]["cause"]) == ("g6.xlarge", "GpuCount")


@pytest.mark.parametrize(
    ("hardware", "classes", "code"),
    [
        ("--gpu h100", ["h100-80gb"], 0),
        ("--gpu h100", ["h100-94gb"], 0),
        ("--gpu h100", ["h100-80gb", "h100-nvl"], 0),
        ("--gpu h100", ["h100-nvl", "h100-80gb"], 1),
        ("--gpu h100-nvl", ["h100-80gb"], 1),
        ("--node-label karpenter.k8s.aws/instance-gpu-name=h100", ["h100-80gb"], 0),
    ],
)
def test_open_size_takes_the_override_of_the_commonest_size_that_has_one(fit, hardware, classes, code):
    overrides = [{"class": classes[0], "gpus": 2}, *({"class": name} for name in classes[1:])]
    spec = {"model": "./bf16", "overrides": overrides, "requirements": {"weightsGiB": 120}}
    assert fit(f"-f preset.yaml {hardware}", **spec)[0] == code


def test_unknown_type_among_known_ones_is_skipped_with_a_warning(fit):
    code, document = fit("./bf16 --instance-type g99.large --instance-type g6.xlarge -o json")
    assert (code, document["instanceType"]) == (0, "g6.xlarge")
    assert "g99.large" in document["warnings"][0]


@pytest.mark.parametrize(("gib", "code"), [(14, 3), (140, 1)])
def test_declared_size_alone_can_refuse_and_never_pass(fit, gib, code):
    assert fit("-f preset.yaml --gpu a10g", model="pvc://m/fp8", requirements={"weightsGiB": gib})[0] == code


def test_override_that_nothing_could_select_warns(fit):
    spec = {"model": "./bf16", "overrides": [{"class": "big-iron", "gpus": 4}, {"class": "h100"}]}
    [warning] = fit("-f preset.yaml --gpu l4 -o json", **spec)[1]["warnings"]
    assert "class.gpuvet.io/big-iron=true" in warning
    labels = "--node-label gpuvet.io/product=NVIDIA-L4 --node-label class.gpuvet.io/big-iron=true"
    assert fit(f"-f preset.yaml {labels} -o json", **spec)[1]["warnings"] == []


@pytest.mark.parametrize(("major", "warnings"), [(550, 1), (580, 0)])
def test_old_driver_warns(fit, major, warnings):
    labels = f"--node-label gpuvet.io/sm=89 --node-label nvidia.com/cuda.driver-version.major={major}"
    code, document = fit(f"./bf16 {labels} -o json")
    assert (code, len(document["warnings"])) == (0, warnings)


def test_unreadable_checkpoint_cannot_tell(fit):
    code, document = fit("pvc://models/tiny --gpu l4 -o json")
    assert (code, document["fits"]) == (3, None)
    assert "pvc://models/tiny" in document["reason"]


def test_declared_requirements_stand_in_for_an_unreadable_checkpoint(fit):
    spec = {"model": "pvc://models/tiny", "requirements": {"minComputeCapability": 8.9}}
    code, document = fit("-f preset.yaml --gpu a10g -o json", **spec)
    assert (code, document["computeCapabilityRequired"]) == (1, "8.9")
    assert "requirements alone" in document["warnings"][0]


@pytest.mark.parametrize(
    ("reading", "code"),
    [
        (Reading(gpus=[Gpu(index=0, name="NVIDIA L4", compute_capability="8.9")]), 0),
        (Reading(gpus=[Gpu(index=0, name="NVIDIA A10G", compute_capability="8.6")]), 1),
        (Reading(error="no driver"), 3),
    ],
)
def test_default_is_this_machine(fit, monkeypatch, reading, code):
    monkeypatch.setattr("gpuvet_agent.probe.read_gpus", lambda timeout: reading)
    assert fit("./fp8 -o json")[0] == code


@pytest.mark.parametrize(
    "arguments",
    [
        "--gpu l4",
        "./fp8 ./bf16 --gpu l4",
        "./fp8 -f preset.yaml --gpu l4",
        "./absent --gpu l4",
        "./fp8 --gpu l4 --compute-capability 8.9",
        "./fp8 --compute-capability 89",
        "./fp8 --instance-type m5.large",
        "./fp8 --node-label novalue",
    ],
)
def test_bad_input_exits_2_and_prints_no_result(fit, arguments):
    assert fit(arguments) == (2, "")


def test_an_estimate_sets_a_job_on_each_node_beside_a_guard(fit):
    spec = {"model": "pvc://weights", "requirements": {"weightsGiB": 52, "minComputeCapability": "8.0"}}
    asked = "-f preset.yaml --estimate --nodes 200 --compute-capability 9.0"
    estimate = fit(f"{asked} -o json", **spec)[1]["estimate"]
    assert estimate["byJob"] == {"gpuHours": 25.57, "elapsedSeconds": 23012, "downloadGiB": 10400}
    assert estimate["byReplica"] == {"gpuHours": 1.67, "elapsedSeconds": 30, "downloadGiB": 0}
    text = fit(f"{asked} --concurrent 200 --download-rate 1024", **spec)[1]
    assert all(words in text for words in ("0:04:06", "10,400 GiB", "at 1024 MiB/s", "200 Jobs run at once"))


def test_an_estimate_counts_every_gpu_that_a_job_holds_and_both_rounds(fit):
    one, eight = (
        fit(f"./bf16 --estimate --download-rate 1000000 --instance-type {pool} -o json")[1]["estimate"][
            "byJob"
        ]["gpuHours"]
        for pool in ("g6.xlarge", "p5.48xlarge")
    )
    assert eight == pytest.approx(8 * 2 * one, rel=0.01)


def test_engine_decides_how_the_flags_are_read(fit):
    code, document = fit("./bf16 --engine sglang --instance-type g6.xlarge -o json -- --tp 2")
    assert (code, document["cause"]) == (1, "GpuCount")
    assert fit("./bf16 --engine sglang --instance-type g6.12xlarge -- --tp 2")[0] == 0


@pytest.mark.parametrize(("engine", "code"), [("sglang", 0), ("vllm", 2), ("other", 2)])
def test_engine_must_be_that_of_the_preset(fit, engine, code):
    assert fit(f"-f preset.yaml --gpu l4 --engine {engine}", model="./bf16", engine="sglang")[0] == code


@pytest.mark.parametrize(("pool", "code"), [("p5.48xlarge", 0), ("p4d.24xlarge", 0), ("g6e.48xlarge", 1)])
def test_each_gpu_gets_its_own_sglang_parallelism(fit, pool, code):
    overrides = [
        {"class": "a100", "gpus": 4, "args": ["--tp-size", "4"]},
        {"class": "h100", "gpus": 2, "args": ["--tensor-parallel-size", "2"]},
    ]
    spec = {"engine": "sglang", "args": ["--tp", "1"], "requirements": {"weightsGiB": 130}}
    arguments = f"-f preset.yaml --instance-type {pool} -o json"
    ended, document = fit(arguments, model="./bf16", overrides=overrides, **spec)
    assert (ended, document["warnings"]) == (code, [])


def test_flag_that_the_engine_rejects_does_not_fit(fit):
    code, document = fit("./fp8 --instance-type g6.xlarge -o json -- --quantization=awq")
    assert (code, document["fits"], document["cause"], document["instanceType"]) == (1, False, "Flags", None)
    assert (
        "--quantization=awq for a checkpoint that is quantized with compressed-tensors" in document["reason"]
    )


@pytest.mark.parametrize(("allowed", "code"), [("1", 0), ("0", 1)])
def test_environment_may_allow_a_longer_context(fit, tmp_path, monkeypatch, allowed, code):
    write_checkpoint(tmp_path / "short", plain(max_position_embeddings=2048))
    monkeypatch.setenv("VLLM_ALLOW_LONG_MAX_MODEL_LEN", allowed)
    assert fit("./short --gpu l4 -- --max-model-len=4096")[0] == code
