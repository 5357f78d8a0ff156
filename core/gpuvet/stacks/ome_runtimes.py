"""Which of OME's runtimes serves a model."""

import re
from dataclasses import dataclass

from gpuvet.base.fields import Fields
from gpuvet.stacks.manifests import Manifest, Manifests

GROUP = "ome.io"
MODELS = ("BaseModel", "ClusterBaseModel")
RUNTIMES = ("ServingRuntime", "ClusterServingRuntime")

_COMPARED = ("modelArchitecture", "quantization", "modelFormat.name", "modelFramework.name")
_BILLIONS = {"m": 0.001, "b": 1, "t": 1000}


@dataclass(frozen=True)
class Service:
    """An InferenceService with what it refers to, or a model that no service uses."""

    origin: Manifest
    spec: Fields
    model_name: str
    model: Manifest | None
    runtime_name: str
    runtimes: list[Manifest]
    """The named one, or those that match equally well."""

    @property
    def runtime(self) -> Manifest | None:
        return self.runtimes[0] if len(self.runtimes) == 1 else None

    @property
    def pinned_class(self) -> str:
        own = self.spec.at("engine.acceleratorOverride.acceleratorClass").word()
        return own or self.spec.at("acceleratorSelector.acceleratorClass").word()

    @property
    def listed_classes(self) -> list[str]:
        return (
            self.runtime.spec.at("acceleratorRequirements.acceleratorClasses").texts() if self.runtime else []
        )

    @property
    def class_configs(self) -> dict[str, Fields]:
        formats = self.runtime.spec["supportedModelFormats"].each() if self.runtime else []
        if self.model and (model := self.model.spec):
            formats = sorted(formats, key=lambda entry: _agreement(model, entry), reverse=True)[:1]
        return next(filter(None, (entry["acceleratorConfig"].entries() for entry in formats)), {})


def services(files: Manifests) -> list[Service]:
    found = [service_of(manifest, files) for manifest in files.of(GROUP, "InferenceService")]
    for model in files.of(GROUP, *MODELS):
        if not any(service.model is model for service in found):
            no_spec = Fields(None, model.fields.source)
            found.append(Service(model, no_spec, model.name, model, "", _matching(model, files, "")))
    return found


def service_of(manifest: Manifest, files: Manifests) -> Service:
    spec, older = manifest.spec, manifest.spec.at("predictor.model")
    model_name = spec.at("model.name").word() or older["baseModel"].word()
    runtime_name = spec.at("runtime.name").word() or older["runtime"].word()
    model = files.find(GROUP, MODELS, model_name, manifest.namespace) if model_name else None
    if runtime_name:
        runtimes = [r] if (r := files.find(GROUP, RUNTIMES, runtime_name, manifest.namespace)) else []
    else:
        runtimes = _matching(model, files, manifest.namespace) if model else []
    return Service(manifest, spec, model_name, model, runtime_name, runtimes)


def _matching(model: Manifest, files: Manifests, namespace: str) -> list[Manifest]:
    """OME fills in a model's format and size from its files, so what is left out is not compared."""
    ranked = []
    for runtime in files.of(GROUP, *RUNTIMES):
        elsewhere = runtime.namespace not in ("", namespace or model.namespace or runtime.namespace)
        if elsewhere or runtime.spec["disabled"].is_true() or not _has_room(runtime, model):
            continue
        for entry in runtime.spec["supportedModelFormats"].each():
            if _agreement(model.spec, entry) < 0:
                continue
            # Priority settles nothing between runtimes for other architectures.
            is_known = bool(model.spec["modelArchitecture"])
            rank = (
                _agreement(model.spec, entry),
                entry["autoSelect"].is_true(),
                is_known and runtime.kind == "ServingRuntime",
                is_known and entry["priority"].count(),
                runtime.name.endswith(model.name),
            )
            ranked.append((rank, runtime))
    best = max((rank for rank, _ in ranked), default=None)
    return list({str(runtime): runtime for rank, runtime in ranked if rank == best}.values())


def _agreement(model: Fields, entry: Fields) -> int:
    """How many fields say the same; -1 where one differs."""
    pairs = [(model.at(path).word().lower(), entry.at(path).word().lower()) for path in _COMPARED]
    if any(ours and theirs and ours != theirs for ours, theirs in pairs):
        return -1
    return sum(ours == theirs for ours, theirs in pairs) if model["modelArchitecture"] else 0


def _has_room(runtime: Manifest, model: Manifest) -> bool:
    size = _billions(model.spec["modelParameterSize"].word())
    slack = 1.0
    # A name's size is rounded. In a mixture's name, 8x7b or 17b-128e, it is not the total.
    if size is None and not re.search(r"\dx\d|\de\b", model.name):
        size, slack = _billions(model.name), 2.0
    least, most = (_billions(runtime.spec["modelSizeRange"][end].word()) for end in ("min", "max"))
    if size is None or (slack > 1 and runtime.name.endswith(model.name)):
        return True
    return (least or 0) / slack <= size <= (most or size) * slack


def _billions(text: str) -> float | None:
    match = re.search(r"(?<![\w.])(\d{1,4}(?:\.\d{1,4})?)([mbt])\b", text.lower())
    return float(match[1]) * _BILLIONS[match[2]] if match else None
