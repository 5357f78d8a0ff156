"""KServe's InferenceServices and LLMInferenceServices."""

from collections.abc import Iterator

from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json
from gpuvet.containers import servers
from gpuvet.containers.served import Launch, read_container
from gpuvet.containers.servers import MORE_FLAGS
from gpuvet.engines.flags import parallel_gpus
from gpuvet_cli.drafting import command_line, pods
from gpuvet_cli.drafting.draft import Draft
from gpuvet_cli.files.go_templates import filled
from gpuvet_cli.files.manifests import Manifest, Manifests, merged

GROUP = "serving.kserve.io"
PREDICTOR = (GROUP, "InferenceService")
"""The group and the kind of the object that has one."""
MOUNT = "/mnt/models"
LLM_LAUNCH = Launch(servers.VLLM.entrypoint, pastes=MORE_FLAGS)
"""What KServe's own script does for an LLMInferenceService."""

_CONTAINER = "kserve-container"
_RUNTIMES = ("ServingRuntime", "ClusterServingRuntime")
_SERVER_OF_FORMAT = {
    "huggingface": servers.KSERVES_OWN.entrypoint,
    "vllm": servers.VLLM.entrypoint,
    "sglang": servers.SGLANG.entrypoint,
}
_DEFAULT_CONFIG = "kserve-config-llm-template"
_CONFIG_OF_RUNTIME = {"kserve-llm-sglang": "kserve-config-sglang-template"}
_BEFORE_KUSTOMIZE = ":replace"
_OWN_CERTIFICATES = "-kserve-self-signed-certs"
_SHIPPED_RUNTIMES = {"kserve-huggingfaceserver": "huggingface", "kserve-vllmserver": "vllm"}


def drafts(files: Manifests) -> Iterator[Draft]:
    for manifest in files.of(GROUP, "InferenceService"):
        yield _predictor(manifest, files)
    for manifest in files.of(GROUP, "LLMInferenceService"):
        yield _llm_service(manifest, files)


def read_llm_template(draft: Draft, pod: Fields, uri: str, files: Manifests) -> None:
    """A pod whose `main` container, unless it has a command, is started by KServe's own shell script."""
    container = pods.main_container(pod, "main")
    served = read_container(container, pods.read_pod(draft, pod, container, files), LLM_LAUNCH)
    kind = None if container["command"] else servers.kind_of_image(container["image"].word())
    if kind and kind.engine != servers.VLLM.engine and not draft.gaps:
        draft.block(
            "unsupported", f"KServe starts vLLM unless it has a command, and its image is {kind.title}'s"
        )
    named = command_line.carry(draft, served)
    pods.choose_model(draft, named if container["command"] else named or MOUNT, uri, MOUNT)
    # Its flags are now in `args`, and vLLM warns of a VLLM_ variable that it does not know.
    draft.env.pop(MORE_FLAGS, None)


def runtime_container(runtime: Manifest, container: Fields) -> Fields:
    """A service's args follow the runtime's, and its other fields replace them."""
    base = pods.main_container(runtime.spec, _CONTAINER)
    args = {"args": [*base["args"].texts(), *container["args"].texts()]}
    return merged(merged(base, container), Fields(args, container.source, container.path))


def with_configs(manifest: Manifest, files: Manifests) -> tuple[Fields, list[str]]:
    """An LLMInferenceService's spec over those of its baseRefs and its runtime, and what the files lack."""
    spec, absent = Fields(None, manifest.fields.source), []
    for name in (reference["name"].word() for reference in manifest.spec["baseRefs"].each()):
        # A config may also be in KServe's own namespace.
        configs = (
            files.find(GROUP, ["LLMInferenceServiceConfig"], name, n) for n in (manifest.namespace, "")
        )
        if config := next(filter(None, configs), None):
            spec = merged(spec, config.spec)
        else:
            absent.append(f"LLMInferenceServiceConfig {name}")
    spec = merged(spec, manifest.spec)
    wanted = spec["runtime"].word()
    if "worker" not in spec and "prefill" not in spec:
        name = _CONFIG_OF_RUNTIME.get(wanted, _DEFAULT_CONFIG)
        spec = merged(_default_config(files, name), spec)
        if name != _DEFAULT_CONFIG and not pods.main_container(spec["template"], "main")["command"]:
            absent.append(f"LLMInferenceServiceConfig {name}")
    if wanted and (runtime := files.find(GROUP, _RUNTIMES, wanted, manifest.namespace)):
        pod = {"containers": runtime.spec["containers"].value}
        spec = merged(Fields({"template": pod}, runtime.fields.source, "spec"), spec)
    elif wanted and not pods.main_container(spec["template"], "main")["image"]:
        absent.append(f"ServingRuntime {wanted}")
    # The model is served under the service's name unless it has its own.
    known = merged(Fields({"model": {"name": manifest.name}}, spec.source), spec)
    metadata = identity_of(manifest)
    return filled(spec, metadata | {"objectMeta": metadata, "spec": known.value}), absent


def identity_of(manifest: Manifest) -> Json:
    """What a runtime's placeholders are filled from."""
    return {"namespace": "default"} | manifest.fields["metadata"].json()


def _default_config(files: Manifests, name: str) -> Fields:
    """What KServe puts under each single-node service. Its own script adds only logging and TLS flags."""
    configs = files.of(GROUP, "LLMInferenceServiceConfig")
    config = next((found for found in reversed(configs) if found.name.endswith(name)), None)
    if config is None:
        return Fields(None, name)
    pod = config.spec["template"]
    main = pods.main_container(pod, "main")
    volumes = [one.json() for one in pod["volumes"].each() if _OWN_CERTIFICATES not in str(one.value)]
    kept = {volume.get("name") for volume in volumes}
    container = main.json() | {
        "volumeMounts": [one.json() for one in main["volumeMounts"].each() if one["name"].word() in kept]
    }
    if any(MORE_FLAGS in word for word in main["command"].texts()):
        del container["command"]
    return Fields(
        {"template": pod.json() | {"volumes": volumes, "containers": [container]}}, pod.source, "spec"
    )


def _llm_service(manifest: Manifest, files: Manifests) -> Draft:
    draft = Draft(manifest)
    spec, absent = with_configs(manifest, files)
    for name in absent:
        draft.lacks(f"the {name}")
    if not (uri := spec.at("model.uri").word()) and not draft.gaps:
        raise manifest.spec.at("model.uri").wrong("is required")
    if "worker" in spec:
        draft.block_multi_node("spec.worker")
    if "prefill" in spec:
        draft.block_split("spec.prefill")
    if "kvCacheOffloading" in spec:
        draft.note("spec.kvCacheOffloading is not carried over; add its --kv-transfer-config to args")
    read_llm_template(draft, spec["template"], uri, files)
    _read_parallelism(draft, spec["parallelism"])
    if spec.at("model.lora.adapters").each():
        draft.note_adapters()
    return draft


def _read_parallelism(draft: Draft, parallelism: Fields) -> None:
    names = draft.dialect.names
    for kind, flag in names.sizes.items():
        if (size := parallelism[kind].count()) > 1:
            draft.default_flag(flag, size)
    if parallelism["expert"].is_true() and names.experts:
        draft.default_flag(names.experts)
    if 0 < parallelism["dataLocal"].count() < parallelism["data"].count():
        draft.block_multi_node("spec.parallelism.data")


def _predictor(manifest: Manifest, files: Manifests) -> Draft:
    draft, predictor = Draft(manifest), manifest.spec["predictor"]
    if not predictor:
        raise predictor.wrong("is required")
    if "workerSpec" in predictor:
        draft.block_multi_node("spec.predictor.workerSpec")
    if "transformer" in manifest.spec:
        draft.note("its transformer does not run in the canary")
    model = predictor["model"] or predictor["huggingface"]
    format_name = "huggingface" if "huggingface" in predictor else model.at("modelFormat.name").word().lower()
    pod, container = predictor, model or pods.main_container(predictor, _CONTAINER)
    wanted = model["runtime"].word()
    if model and (
        runtime := runtime_for(files, wanted, format_name, manifest.namespace, "workerSpec" in pod)
    ):
        pod, container = merged(runtime.spec, predictor), runtime_container(runtime, container)
    elif not container or (model and not wanted and format_name not in _SERVER_OF_FORMAT):
        draft.block(
            "unsupported", f"its predictor ({format_name[:40] or 'no format'}) serves no language model"
        )
        return draft
    elif wanted and wanted not in _SHIPPED_RUNTIMES:
        draft.lacks(f"the ServingRuntime {wanted}, which holds its image and flags,")
        format_name = "vllm"
    declared = shipped_server(wanted, format_name) or _SERVER_OF_FORMAT.get(format_name, ())
    container = filled(container, identity_of(manifest))
    served = read_container(container, pods.read_pod(draft, pod, container, files), Launch(declared))
    named = command_line.carry(draft, served)
    if draft.spec["image"].endswith(_BEFORE_KUSTOMIZE):
        draft.note(f"{draft.spec.pop('image')} stands for an image that kustomize fills in")
    _read_storage(draft, predictor, model, named)
    if (gpus := draft.spec.get("gpus", 1)) > parallel_gpus(draft.flags) and format_name == "huggingface":
        draft.note(
            f"it requests {gpus} GPUs and its flags use fewer; add {draft.dialect.names.tensor} if it spreads"
        )
    return draft


def shipped_server(runtime_name: str, format_name: str) -> tuple[str, ...]:
    """The command of the runtime that comes with KServe, if the service uses one."""
    return _SERVER_OF_FORMAT.get(_SHIPPED_RUNTIMES.get(runtime_name, "") if runtime_name else format_name, ())


def runtime_for(
    files: Manifests, name: str, format_name: str, namespace: str, has_workers: bool = False
) -> Manifest | None:
    """KServe gives a multi-node runtime only to a service with a `workerSpec`."""
    if name:
        return files.find(GROUP, _RUNTIMES, name, namespace)
    ranked = [
        ((runtime.kind == "ServingRuntime", supported["priority"].count()), runtime)
        for runtime in files.of(GROUP, *_RUNTIMES)
        if not runtime.spec["disabled"].is_true()
        and ("workerSpec" in runtime.spec) == has_workers
        and runtime.namespace in ("", namespace or runtime.namespace)
        for supported in runtime.spec["supportedModelFormats"].each()
        if supported["name"].word().lower() == format_name and supported["autoSelect"].is_true()
    ]
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _read_storage(draft: Draft, predictor: Fields, model: Fields, named: str) -> None:
    listed = {
        entry["mountPath"].word() or MOUNT: entry["uri"].word() for entry in predictor["storageUris"].each()
    }
    uri = model["storageUri"].word() or draft.env.pop("STORAGE_URI", {}).get("value") or listed.pop(MOUNT, "")
    if listed:
        draft.note(f"what storageUris downloads to {', '.join(listed)} is not carried over")
    if model["storage"] and not uri:
        draft.block("storage", "its weights are in the object storage of spec.predictor.model.storage")
    else:
        pods.choose_model(draft, named, uri, MOUNT)
