"""Small manifests of each stack, and the library's answers for them."""

from pathlib import Path

from gpuvet.base.documents import read_objects
from gpuvet.base.errors import CouldNotTell
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.target import target_of_instance_type
from gpuvet.models.checkpoint import Checkpoint
from gpuvet_cli.files.manifests import Manifests
from gpuvet_cli.linting.check import GivenHardware, check
from gpuvet_cli.stacks.conversion import convert

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "manifests/examples/stacks"
TYPE = "node.kubernetes.io/instance-type"
ONE_GPU = {"limits": {"nvidia.com/gpu": 1}}
CHECKPOINTS = {
    "org/fp8": Checkpoint(formats=("fp8",), weights_bytes=2**33),
    "org/plain": Checkpoint(dtype="bfloat16", weights_bytes=2**33),
    "org/32-heads": Checkpoint(weights_bytes=2**33, attention_heads=32),
    "org/large": Checkpoint(dtype="bfloat16", weights_bytes=2**37),
}


def example(name):
    return read_objects(EXAMPLES / f"{name}.yaml")


def thing(version, kind, name="chat", namespace=None, **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def workspace(model="org/plain", resource=None, options=None, **inference):
    preset = {"name": model, "presetOptions": options}
    return thing(
        "kaito.sh/v1beta1", "Workspace", resource=resource, inference={"preset": preset, **inference}
    )


def config_map(name, data, namespace=None):
    return thing("v1", "ConfigMap", name, namespace, data=data)


def llm(uri="hf://org/plain", main=None, pod=None, name="chat", namespace=None, **spec):
    container = {"name": "main", "image": "vllm/vllm-openai:v1", "resources": ONE_GPU, **(main or {})}
    spec = {"model": {"uri": uri}, "template": {"containers": [container], **(pod or {})}, **spec}
    return thing("serving.kserve.io/v1alpha2", "LLMInferenceService", name, namespace, spec=spec)


def scripted(script, *arguments, env=None):
    return llm(main={"command": ["/bin/bash", "-ec", script, "--"], "args": list(arguments), "env": env})


def predictor(format_name="huggingface", **model):
    model = {"modelFormat": {"name": format_name}, "resources": ONE_GPU, **model}
    return thing("serving.kserve.io/v1beta1", "InferenceService", spec={"predictor": {"model": model}})


def ome(kind, name, **spec):
    return thing("ome.io/v1beta1", kind, name, spec=spec)


def ome_model(uri="hf://org/plain", name="base", **spec):
    return ome("ClusterBaseModel", name, storage={"storageUri": uri, "path": "/data/m"}, **spec)


def ome_runtime(name="rt", command=("vllm", "serve", "$(MODEL_PATH)"), supports=None, **spec):
    runner = {"image": f"images/{name}", "command": list(command), "resources": ONE_GPU}
    formats = [supports or {}]
    return ome(
        "ClusterServingRuntime", name, engineConfig={"runner": runner}, supportedModelFormats=formats, **spec
    )


def serving_preset(uri="oci://registry/m:1", **spec):
    spec = {"model": {"id": "org/fp8", "storageUri": uri}, "requirements": {"weightsGiB": 8}, **spec}
    return thing("agent-platform.giantswarm.io/v1alpha1", "ServingPreset", spec=spec)


def preset(model="org/fp8", **spec):
    return thing("gpuvet.io/v1alpha1", "Preset", spec={"model": model, **spec})


def nodepool(*requirements, labels=None, taints=None, limits=(("nvidia.com/gpu", 8),)):
    rules = [
        {"key": key, "operator": operator, "values": list(values)} for key, operator, *values in requirements
    ]
    template = {"metadata": {"labels": labels}, "spec": {"requirements": rules, "startupTaints": taints}}
    return thing(
        "karpenter.sh/v1", "NodePool", "gpu", spec={"template": template, "limits": limits and dict(limits)}
    )


def files(objects):
    return Manifests(("test.yaml", item) for item in objects)


def converted(*objects):
    return convert(files(objects), load_catalog())


def imported(*objects):
    """The one Preset's spec, and its warnings as one text."""
    (conversion,) = converted(*objects)
    assert conversion.draft.gaps == []
    return conversion.preset["spec"], "\n".join(conversion.draft.notes)


def read(spec):
    if spec.model not in CHECKPOINTS:
        raise CouldNotTell(f"cannot reach {spec.model}")
    return CHECKPOINTS[spec.model]


def no_machine():
    raise CouldNotTell("there is no GPU here")


def findings(*objects, on=(), **options):
    given = [target_of_instance_type(name, load_catalog()) for name in on]
    return check(
        files(objects),
        GivenHardware(given, {}, no_machine),
        read,
        load_catalog(),
        **{"taint": None, "runtime": ""} | options,
    )


def verdicts(*objects, **options):
    """What decides the exit code."""
    return sorted((f.severity, f.rule) for f in findings(*objects, **options) if f.severity != "warning")
