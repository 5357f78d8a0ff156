"""A computed reference reaches `gpuvet canary`, `protect` and the guard, and nothing passes without it."""

import json
import random

import pytest

from gpuvet.base.errors import CouldNotTell
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.cpu_reference import FLAG, content_of, message_with
from gpuvet.records.guard import REFERENCE_LABEL, REFERENCE_VARIABLE, SPEC_VARIABLE, exam_of
from gpuvet.records.order import Order
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.result import CanaryResult
from gpuvet_canary import job
from gpuvet_canary.run import run_canary
from tests.canary.toy_engine import ToyEngine, serving
from tests.guard.conftest import start_engine, start_process  # noqa: F401 (fixtures)
from tests.protect.conftest import gpuvet, protect  # noqa: F401 (fixtures)
from tests.protect.workloads import pod, the_guard, told

SPEC = {"model": "org/model", "referenceFrom": "cpu"}


@pytest.fixture(scope="module")
def content():
    kept = []
    with serving(ToyEngine()) as url:
        run_canary(Order(name="toy", spec=PresetSpec(model="toy"), url=url), lambda _: None, keep=kept.append)
    return content_of(message_with(kept[0].to_json() | {"model": "org/model"}), "org/model")


def stored(content, **edit):
    """As the cluster holds it, with the reference that was computed before `edit`."""
    basis = ResolvedPreset("chat", PresetSpec(**SPEC)).reference_basis
    status = {"reference": {"basis": basis, "content": content}}
    kind = {"apiVersion": "gpuvet.io/v1alpha1", "kind": "Preset"}
    return kind | {"metadata": {"name": "chat"}, "spec": SPEC | edit, "status": status}


def test_a_canary_compares_with_the_status_and_never_runs_without(run_gpuvet, content):
    def run(preset):
        return run_gpuvet("canary", "-f", "-", "--url", url, "-o", "json", stdin=json.dumps(preset))

    args = ["--served-model-name=toy"]
    with serving(ToyEngine(fault=lambda _: 2)) as url:
        assert json.loads(run(stored(content, args=args)).stdout)["cause"] == "FingerprintMismatch"
        outdated = run(stored(content, args=[*args, "--max-model-len=512"]))
    assert (outdated.returncode, "no reference has been computed" in outdated.stderr) == (2, True)


def test_protect_gives_the_guard_the_exam_that_the_controller_expects(protect, content):  # noqa: F811
    done = protect(stored(content), pod())
    due = exam_of(PresetSpec(**SPEC).with_reference(json.loads(content)))
    assert (exam_of(PresetSpec(**told(the_guard(done)))), done.err) == (due, "")


def test_protect_warns_of_a_missing_reference_unless_the_pod_asks_for_it(protect, content):  # noqa: F811
    preset, workload = stored(content) | {"status": None}, pod()
    assert "its guard has no reference" in protect(preset, workload).err
    workload["metadata"]["labels"] = {REFERENCE_LABEL: "chat"}
    assert protect(preset, workload).err == ""


def test_a_guard_does_not_start_without_the_reference(run_gpuvet, start_engine, content):  # noqa: F811
    preset = json.dumps(stored(content) | {"status": None})
    done = run_gpuvet("guard", "--url", start_engine().url, "-f", "-", stdin=preset)
    assert (done.returncode, "no reference has been computed" in done.stderr) == (2, True)


@pytest.mark.parametrize(("model", "verdict"), [("/mnt/models", "fail"), ("org/another", "error")])
def test_a_guard_compares_with_an_injected_reference(start_engine, start_process, content, model, verdict):  # noqa: F811
    env = {SPEC_VARIABLE: json.dumps({"model": model}), REFERENCE_VARIABLE: content}
    said = start_process(start_engine(ToyEngine(fault=lambda _: 2)).url, env=env).wait_for(verdict)
    assert said["cause"] == {"fail": "FingerprintMismatch", "error": "BadInput"}[verdict]
    assert said["exam"] == exam_of(PresetSpec(**SPEC).with_reference(json.loads(content)))


def test_a_guard_takes_it_from_a_preset_with_its_status(start_engine, start_process, content, tmp_path):  # noqa: F811
    (tmp_path / "preset.json").write_text(json.dumps(stored(content)))
    guard = start_process(start_engine(ToyEngine(fault=lambda _: 2)).url, "-f", tmp_path / "preset.json")
    assert guard.wait_for("fail")["cause"] == "FingerprintMismatch"


def test_a_reference_too_long_for_a_message_is_never_cut():
    chance = random.Random(0)
    with pytest.raises(CouldNotTell, match="a pod can report 4,096"):
        message_with({"logprobs": [round(-20 * chance.random(), 3) for _ in range(3000)]})


def test_a_job_that_cannot_make_one_reports_why(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    order, log = json.dumps({"name": "chat", "spec": SPEC | {"model": str(tmp_path)}}), tmp_path / "message"
    assert job.main([FLAG, "--order", order, "--termination-log", str(log), "--", "--quantization=fp8"]) == 3
    result = CanaryResult.model_validate_json(log.read_text())
    assert (result.cause, "only the engine can reproduce" in result.reason) == ("BadInput", True)
