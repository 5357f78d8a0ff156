"""OME's models, with their runtimes and the settings that those have for each accelerator class."""

import re
from collections.abc import Iterator
from dataclasses import replace

from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json
from gpuvet.containers import servers
from gpuvet.containers.served import Launch, read_container
from gpuvet.containers.shell import split_flags
from gpuvet.engines.flags import Flags, parallel_gpus
from gpuvet.gpus.accelerator_classes import KIND, AcceleratorClass, parse_class
from gpuvet.gpus.catalog import Catalog
from gpuvet.gpus.matching import size_in_name
from gpuvet.objects import labels as keys
from gpuvet_cli.drafting import command_line, pods
from gpuvet_cli.drafting.draft import SOURCES, Draft
from gpuvet_cli.files.go_templates import filled
from gpuvet_cli.files.manifests import Manifest, Manifests, merged
from gpuvet_cli.stacks.kserve import identity_of
from gpuvet_cli.stacks.ome_matching import Pairing
from gpuvet_cli.stacks.ome_runtimes import GROUP, Service, services

_CONTAINER = "ome-container"
_DEFAULT_PATH = "/opt/ml/model"


def drafts(files: Manifests, catalog: Catalog, pairing: Pairing) -> Iterator[Draft]:
    return (_draft(service, files, catalog) for service in services(files, pairing))


def find_class(name: str, files: Manifests) -> AcceleratorClass | None:
    found = files.find(GROUP, [KIND], name, "")
    return parse_class(found.fields.json(), found.fields.source) if found else None


def override_for(name: str, service: Service, draft: Draft, files: Manifests) -> Json:
    """What OME changes for a class, as one of a Preset's overrides."""
    config = service.class_configs.get(name, Fields(None, name))
    texts = config["runtimeArgsOverride"].texts()
    split = [split_flags(text, {}) for text in texts]
    args = [word for words, _ in split for word in words] if all(is_sure for _, is_sure in split) else texts
    for kind, flag in draft.dialect.names.sizes.items():
        if size := config["tensorParallelismOverride"][f"{kind}ParallelSize"].count():
            args.append(f"{flag}={size}")
    used = parallel_gpus(Flags([*draft.args, *args], draft.engine))
    is_resized = used != parallel_gpus(draft.flags) or bool(config["tensorParallelismOverride"])
    gpus = used if is_resized else _gpus_of_class(name, service, files)
    return {"class": name} | ({"gpus": gpus} if gpus else {}) | ({"args": args} if args else {})


def _draft(service: Service, files: Manifests, catalog: Catalog) -> Draft:
    draft, runtime = Draft(service.origin), service.runtime
    draft.aliases += filter(None, [service.model_name])
    if not service.model_name:
        draft.block("unsupported", "it names no model")
    elif service.model is None:
        draft.lacks(f"the BaseModel {service.model_name}")
    if runtime is None:
        _explain_runtime(draft, service)
    elif not service.runtime_name:
        draft.note(f"it is paired with {runtime}, the best match in these files")
    runtime_spec = runtime.spec if runtime else Fields(None, service.spec.source)
    pod, container = _engine(service, runtime_spec)
    container = filled(container, identity_of(service.origin))
    _read_topology(draft, service, runtime_spec, pod)

    storage = service.model.spec["storage"] if service.model else Fields(None, service.spec.source)
    path = storage["path"].word() or _DEFAULT_PATH
    environment = pods.read_pod(draft, pod, container, files)
    values = {"SERVED_MODEL_NAME": service.model_name, **environment.values, "MODEL_PATH": path}
    served = read_container(container, replace(environment, values=values), Launch())
    if runtime and not container:
        draft.block("missing", f"{runtime} has no container to run")
    named = command_line.carry(draft, served) if runtime and container else ""
    draft.env.pop("MODEL_PATH", None)
    if service.model:
        _read_storage(draft, service.model, named, path)
    if pinned := find_class(service.pinned_class, files):
        selector = pinned.spec.discovery.node_selector | pod["nodeSelector"].text_map()
        pods.read_placement(draft, selector, pod["affinity"])
    draft.spec["overrides"] = _overrides(draft, service, files, catalog)
    return draft


def _explain_runtime(draft: Draft, service: Service) -> None:
    if service.runtimes:
        names = ", ".join(runtime.name for runtime in service.runtimes)
        draft.block("missing", f"several runtimes match it ({names}); name one with --runtime")
    elif service.runtime_name:
        draft.lacks(f"the runtime {service.runtime_name}")
    elif service.model:
        is_known = service.traits and service.traits.architecture
        why = "matches it" if is_known else "is known to match it, since its config.json was not read"
        draft.block("missing", f"no runtime in these files {why}; add one, or name it with --runtime")


def _engine(service: Service, runtime: Fields) -> tuple[Fields, Fields]:
    """The pod and its container, with the service's settings over the runtime's."""
    ours = service.spec["engine"] or service.spec["predictor"]
    theirs = merged(runtime, runtime["engineConfig"])
    base, own = (
        part["runner"] or part.at("leader.runner") or part["model"] or pods.main_container(part, _CONTAINER)
        for part in (theirs, ours)
    )
    container = merged(base, own)
    if base["args"] and own["args"] and not own["command"]:
        args = [*base["args"].texts(), *own["args"].texts()]
        command = base["command"].texts()
        if len(base["args"].each()) == 1 and servers.script_at([*command, *args]) == len(command):
            args = [" ".join(arg.strip() for arg in args)]
        container = merged(container, Fields({"args": args}, own.source, own.path))
    return merged(theirs, ours), container


def _read_topology(draft: Draft, service: Service, runtime: Fields, pod: Fields) -> None:
    for name in ("worker", "workers"):
        if name in pod:
            draft.block_multi_node(name)
    if "decoder" in service.spec or (not service.spec and "decoderConfig" in runtime):
        draft.block_split("decoder")
    if service.spec.at("model.fineTunedWeights") or service.spec.at("predictor.model.fineTunedWeights"):
        draft.block("storage", "it serves fine-tuned weights (LoRA or merged), which OME fetches itself")


def _read_storage(draft: Draft, model: Manifest, named: str, path: str) -> None:
    storage = model.spec["storage"]
    if not (uri := storage["storageUri"].word()):
        raise storage["storageUri"].wrong("is required")
    if uri.startswith("oci://"):
        # In OME this is a bucket in Oracle's cloud, and never an image.
        draft.block("storage", f"its weights are in OCI Object Storage; a Preset takes {SOURCES}")
        return
    if uri.startswith("hf://"):
        uri = uri.replace("@", ":", 1)
        if secret := storage["key"].word():
            draft.token_from(secret, storage.at("parameters.secretKey").word() or "token")
    elif elsewhere := re.fullmatch(r"pvc://([a-z0-9-]+):(.*)", uri):
        draft.spec["namespace"], uri = elsewhere[1], f"pvc://{elsewhere[2]}"
    pods.choose_model(draft, named, uri, path)


def _gpus_of_class(name: str, service: Service, files: Manifests) -> int:
    """A class's resources apply only where the service asks for none."""
    found = files.find(GROUP, [KIND], name, "")
    if found is None or service.spec.at("engine.runner.resources"):
        return 0
    gpus = (
        r["quantity"].count() for r in found.spec["resources"].each() if r["name"].word() == keys.WHOLE_GPU
    )
    return next(gpus, 0)


def _overrides(draft: Draft, service: Service, files: Manifests, catalog: Catalog) -> list[Json]:
    """Two overrides may not match one node, while OME often has a class for each count of one GPU."""
    kept: dict[object, Json] = {}
    configs = service.class_configs
    for name in dict.fromkeys(filter(None, (service.pinned_class, *service.listed_classes, *configs))):
        override = override_for(name, service, draft, files)
        first = kept.setdefault(_hardware_of(name, files, catalog), override)
        if first is not override:
            if len(override) > 1:
                draft.note(f"left out the override for {name}: it has the same GPU as {first['class']}")
        elif name in configs and (variables := configs[name]["environmentOverride"].entries()):
            draft.note(f"an override cannot set {', '.join(variables)} for {name}; set it in spec.env")
    return [override for override in kept.values() if len(override) > 1]


def _hardware_of(name: str, files: Manifests, catalog: Catalog) -> object:
    found = find_class(name, files)
    product_name = (found and found.description.name) or name
    if (product := catalog.product(product_name)) is None:
        return name
    size = (found and found.description.memory_mib) or size_in_name(product_name, product)
    sizes = product.memory_mib or (0,)
    return product.name, min(sizes, key=lambda sold: abs(sold - (size or 0)))
