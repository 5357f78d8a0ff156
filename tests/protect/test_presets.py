"""A Preset's questions reach the guard as they were written."""

import subprocess

import pytest

from gpuvet.objects.preset import PresetSpec
from gpuvet.records.guard import SPEC_VARIABLE, exam_of
from tests.canary.toy_engine import ToyEngine
from tests.guard.conftest import start_engine, start_process  # noqa: F401 (fixtures)
from tests.protect.workloads import deployment, guards, option, pod, the_guard, told, variable, vllm
from tests.stacks.samples import preset

PROMPTS = [{"prompt": "Capital of France?", "expect": "paris"}]


def asking(name="chat", model="org/model", **spec):
    return preset(model, **{"prompts": [{"prompt": name, "expect": "x"}]} | spec) | {
        "metadata": {"name": name}
    }


def test_the_guard_has_the_exam_of_the_preset(protect):
    prompts = [{"prompt": 'Is $(POD_IP) $$5, {{{{ .Name }} or "é\\$"?\n\u2028', "expect": "^no$"}]
    given = asking(
        prompts=prompts, reference={"version": 1, "logprobs": [-0.25]}, tolerance=0.5, suite="deep"
    )
    guard = the_guard(protect(given, pod()))
    assert told(guard) == given["spec"]
    assert exam_of(PresetSpec.model_validate(told(guard))) == exam_of(PresetSpec(**given["spec"]))
    text = variable(guard, SPEC_VARIABLE)["value"]
    assert "$" not in text
    assert "{{" not in text


def test_only_the_flags_that_bear_on_the_probes_are_told(protect):
    flags = ["--dtype=half", "--hf-token=hush", "--max-model-len=$(N)", "--hf-overrides.rope_theta", "5"]
    assert told(the_guard(protect(pod(vllm(*flags)))))["args"] == [
        "--dtype",
        "half",
        "--hf-overrides.rope_theta",
        "5",
    ]


def test_the_longest_questions_that_are_taken_fit_in_a_variable(protect):
    def of_length(length):
        return protect(asking(prompts=[{"prompt": "a" * length, "expect": "x"}]), pod())

    empty = len(variable(the_guard(of_length(1)), SPEC_VARIABLE)["value"]) - 1
    most = 2**17 - len(SPEC_VARIABLE) - 2 - empty
    text = variable(the_guard(of_length(most)), SPEC_VARIABLE)["value"]
    subprocess.run(["/bin/true"], env={SPEC_VARIABLE: text}, check=True)
    refused = of_length(most + 1)
    assert (refused.code, refused.out) == (2, "")
    assert "shorten" in refused.err


@pytest.mark.parametrize(
    ("wanted", "given"),
    [
        (asking("right", servingPods={"matchLabels": {"app": "chat"}}), pod()),
        (asking("right"), pod(nodeSelector={"preset.gpuvet.io/right": "eligible"})),
        (asking("right", "hf://Org/Other:main"), pod(vllm(args=["org/other"]))),
        (asking("right", "org/other"), pod(vllm(args=["/weights", "--served-model-name=org/other"]))),
    ],
)
def test_of_several_presets_the_workloads_own_is_carried(protect, wanted, given):
    done = protect(asking("wrong"), wanted, given)
    assert told(the_guard(done))["prompts"] == wanted["spec"]["prompts"]
    assert "Preset/wrong: no guard asks" in done.err
    assert "Preset/right" not in done.err


def test_the_only_workload_takes_the_only_preset_unless_their_models_differ(protect):
    by_path = vllm(args=["/weights"])
    assert told(the_guard(protect(asking(), pod(by_path)))) == asking()["spec"]
    assert told(the_guard(protect(asking(model="org/other"), pod()))) == {"model": "org/model"}
    done = protect(asking(), pod(by_path), deployment(by_path))
    assert [told(guard) for guard in guards(done.objects).values()] == [{"model": "/weights"}] * 2


def test_a_tie_is_not_guessed(protect):
    done = protect(asking("one"), asking("two"), pod())
    assert "prompts" not in told(the_guard(done))
    assert "one, two all fit" in done.err


def test_losing_a_presets_questions_gets_a_warning(protect):
    assert "loses the questions" in protect(protect(asking(), pod()).objects[1]).err


def test_an_invalid_preset_is_bad_input(protect):
    assert protect(asking(prompts=[{"prompt": "p", "expect": "("}]), pod()).code == 2


def test_a_guard_started_as_written_passes_with_its_key_and_questions(protect, start_engine, start_process):  # noqa: F811
    engine = start_engine(ToyEngine(key="hush"))
    given = asking(prompts=PROMPTS)
    written = the_guard(protect(given, pod(vllm(f"--port={engine.port}", "--api-key=hush"))))
    url = option(written, "--url").replace("$(POD_IP)", engine.host)
    guard = start_process(url, env={entry["name"]: entry.get("value", "") for entry in written["env"]})
    assert guard.wait_for("pass")["exam"] == exam_of(PresetSpec(**given["spec"]))
    assert PROMPTS[0]["prompt"] in str(engine.toy.requests)
