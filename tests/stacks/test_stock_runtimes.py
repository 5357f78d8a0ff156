"""The runtimes and configs that come with KServe and OME."""

import pytest

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.base.fields import Fields
from gpuvet.gpus.catalog import load_catalog
from gpuvet.models.checkpoint import Checkpoint
from gpuvet_cli.files.go_templates import filled
from gpuvet_cli.stacks.conversion import convert
from gpuvet_cli.stacks.ome_matching import Pairing
from tests.stacks.samples import (
    converted,
    files,
    imported,
    llm,
    ome,
    ome_model,
    ome_runtime,
    predictor,
    thing,
)

ROOT = {"name": "chat", "spec": {"parallelism": {"tensor": 2, "expert": True}}}


def config(name, **main):
    template = {"containers": [{"name": "main", **main}]}
    return thing("serving.kserve.io/v1alpha2", "LLMInferenceServiceConfig", name, spec={"template": template})


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("{{.Name}} {{ .Spec.Parallelism.Tensor }}", "chat 2"),
        ("a {{- if .Spec.Parallelism.Data -}} b {{- else if .Spec.Parallelism.Expert -}} c {{- end }}", "ac"),
        ("{{ with .Spec.Parallelism }}{{ or .Data 1 }}{{ else }}x{{ end }}", "1"),
        ("{{ if and .Spec (gt .Spec.Parallelism.Tensor 1) }}many{{ end }}", "many"),
        ("{{ if .GlobalConfig.EnableTLS }}{{ unknown .Name }}{{ end }}", ""),
        ("{{ ChildName .Name `-certs` }}", "chat-certs"),
        *(
            (same, same)
            for same in ("{{ message.Name }}", "{{ unknown .Name }}", "{{ .Spec.Absent }}", "{{ if .Name }}")
        ),
    ],
)
def test_placeholders_are_filled_in_or_left_whole(text, result):
    assert filled(Fields(text, "test"), ROOT).value == result


def test_a_configs_placeholders_take_the_services_values():
    base = config("base", command=["vllm", "serve", "/mnt/models", "-tp", "{{ .Spec.Parallelism.Tensor }}"])
    spec, _ = imported(llm(baseRefs=[{"name": "base"}], parallelism={"tensor": 2}), base)
    assert spec["args"] == ["-tp", "2"]


def test_a_placeholder_that_cannot_be_filled_in_gives_no_preset():
    (conversion,) = converted(llm(main={"env": [{"name": "A", "value": "{{ mystery .Spec }}"}]}))
    assert "Go template" in conversion.draft.gaps[0][1]


def test_the_image_comes_from_kserves_default_config():
    script = (
        'if [ -d /x ]; then A=$(sed s/a/b/ /y); fi; eval "vllm serve /mnt/models $A ${VLLM_ADDITIONAL_ARGS}"'
    )
    stock = config("kserve-config-llm-template", image="llm-d-cuda:1", command=["bash", "-c", script])
    stock["metadata"]["namespace"] = "kserve"
    spec, _ = imported(llm(main={"image": None, "args": ["--seed=1"]}, namespace="team"), stock)
    assert (spec["image"], spec["args"]) == ("llm-d-cuda:1", ["--seed=1"])


def test_the_sglang_runtime_brings_its_own_template():
    script = """args=(
      python3 -m sglang.launch_server --model-path /mnt/models
      {{- if .Spec.TrustRemoteCode }} --trust-remote-code{{- end }}
    )
    exec "${args[@]}" "$@"
    """
    stock = config("kserve-config-sglang-template", command=["bash", "-c", script, "--"])
    pod = {"containers": [{"name": "main", "image": "lmsysorg/sglang:1"}]}
    runtime = thing("serving.kserve.io/v1alpha1", "ClusterServingRuntime", "kserve-llm-sglang", spec=pod)
    service = llm(main={"image": None, "args": ["--tp=1"]}, runtime="kserve-llm-sglang", trustRemoteCode=True)
    spec, _ = imported(service, stock, runtime, config("kserve-config-llm-template", image="llm-d-cuda:1"))
    assert (spec["engine"], spec["image"], spec["model"]) == ("sglang", "lmsysorg/sglang:1", "org/plain")
    assert spec["args"] == ["--trust-remote-code", "--tp=1"]
    for rest in ([stock], [runtime]):
        assert [kind for kind, _ in converted(service, *rest)[0].draft.gaps] == ["missing"]


def test_an_image_that_kustomize_has_yet_to_replace_is_left_out():
    spec, notes = imported(predictor(storageUri="hf://org/m", image="huggingfaceserver:replace"))
    assert "image" not in spec
    assert "kustomize" in notes


def test_a_single_node_service_never_gets_the_multi_node_runtime():
    def runtime(name, priority, **more):
        formats = [{"name": "huggingface", "autoSelect": True, "priority": priority}]
        spec = {
            "supportedModelFormats": formats,
            "containers": [{"image": f"{name}/huggingfaceserver"}],
            **more,
        }
        return thing("serving.kserve.io/v1alpha1", "ClusterServingRuntime", name, spec=spec)

    spec, _ = imported(
        predictor(storageUri="hf://org/m"), runtime("one", 1), runtime("many", 2, workerSpec={})
    )
    assert spec["image"] == "one/huggingfaceserver"


@pytest.mark.parametrize(
    ("uri", "values"),
    [
        ("pvc://store/m", ["/gpuvet/model/m", "/gpuvet/model/m/vocab", "/mnt/models-old"]),
        ("oci://r/m:1", ["/gpuvet/model/models", "/gpuvet/model/models/vocab", "/mnt/models-old"]),
        ("hf://org/m", ["org/m", "/mnt/models-old"]),
    ],
)
def test_variables_follow_the_weights(uri, values):
    paths = {"DIR": "/mnt/models", "VOCAB": "/mnt/models/vocab", "OTHER": "/mnt/models-old"}
    spec, notes = imported(llm(uri, {"env": [{"name": name, "value": path} for name, path in paths.items()]}))
    assert [variable["value"] for variable in spec["env"]] == values
    assert ("left out VOCAB" in notes) == uri.startswith("hf")


def offer(name, architecture, version="4.45.0", least="1B", most="9B", **more):
    supports = {
        "modelArchitecture": architecture,
        "modelFramework": {"name": "transformers", "version": version},
    }
    return ome_runtime(
        name, supports=supports | {"autoSelect": True, **more}, modelSizeRange={"min": least, "max": most}
    )


RUNTIMES = (
    offer("a-qwen", "Qwen2ForCausalLM", priority=9),
    offer("b-old", "LlamaForCausalLM", "4.31.0"),
    offer("c-fp8", "LlamaForCausalLM", quantization="fp8"),
    offer("d-wide", "LlamaForCausalLM", most="90B"),
    offer("e-small", "LlamaForCausalLM"),
    offer("f-large", "LlamaForCausalLM", least="60B", most="75B"),
)
LLAMA = Checkpoint(architecture="LlamaForCausalLM", transformers_version="4.45.0", weights_bytes=16 * 10**9)


def paired(*objects, checkpoint=None, chosen=""):
    def read(spec):
        if checkpoint is None:
            raise CouldNotTell("no Hub")
        return checkpoint

    manifests = files(objects)
    conversions = convert(manifests, load_catalog(), Pairing(manifests, read, chosen))
    return [one.preset and one.preset["spec"]["image"].removeprefix("images/") for one in conversions]


@pytest.mark.parametrize(
    ("change", "runtime"),
    [
        ({}, "e-small"),
        ({"weights_bytes": 140 * 10**9}, "f-large"),
        ({"transformers_version": "4.31.0"}, "b-old"),
        ({"quant_method": "fp8"}, "c-fp8"),
        ({"architecture": "GemmaForCausalLM"}, None),
    ],
)
def test_an_open_runtime_is_chosen_from_the_checkpoints_config(change, runtime):
    assert paired(ome_model(), *RUNTIMES, checkpoint=LLAMA.model_copy(update=change)) == [runtime]


def test_without_the_config_only_a_name_pairs_a_model():
    gemma = ome_model("hf://org/gemma-7b", "gemma-7b")
    assert paired(gemma, RUNTIMES[0]) == [None]
    assert paired(gemma, offer("srt-distilled-gemma-7b", "Qwen2ForCausalLM"), *RUNTIMES) == [None]
    assert paired(gemma, offer("srt-gemma-7b", "GemmaForCausalLM"), *RUNTIMES) == ["srt-gemma-7b"]


def test_the_user_may_name_the_runtime_but_not_another_familys():
    assert paired(ome_model(), *RUNTIMES, chosen="f-large") == ["f-large"]
    assert paired(ome_model(), *RUNTIMES, chosen="a-qwen", checkpoint=LLAMA) == [None]
    with pytest.raises(BadInput, match="--runtime absent"):
        paired(ome_model(), *RUNTIMES, chosen="absent")


def test_an_sglang_runtime_gives_each_gpu_its_own_parallelism():
    sizes = {"a100-80gb": 4, "h100": 2}
    configs = {name: {"tensorParallelismOverride": {"tensorParallelSize": n}} for name, n in sizes.items()}
    command = ("python3", "-m", "sglang.launch_server", "--model-path", "$(MODEL_PATH)", "--tp", "4")
    runtime = ome_runtime(command=command, supports={"acceleratorConfig": configs})
    spec, _ = imported(ome("InferenceService", "chat", model={"name": "base"}), ome_model(), runtime)
    assert (spec["engine"], spec["model"]) == ("sglang", "org/plain")
    assert spec["overrides"] == [
        {"class": name, "gpus": n, "args": [f"--tp-size={n}"]} for name, n in sizes.items()
    ]
