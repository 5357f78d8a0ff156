"""OME's services, each with its model and its runtime."""

from dataclasses import dataclass, replace

from gpuvet.base.fields import Fields
from gpuvet_cli.files.manifests import Manifest, Manifests
from gpuvet_cli.stacks.ome_matching import GROUP as GROUP
from gpuvet_cli.stacks.ome_matching import RUNTIMES, Pairing, Traits

MODELS = ("BaseModel", "ClusterBaseModel")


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
    traits: Traits | None = None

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
        if traits := self.traits:
            formats = sorted(formats, key=lambda entry: traits.agreement(Traits.of(entry)), reverse=True)[:1]
        return next(filter(None, (entry["acceleratorConfig"].entries() for entry in formats)), {})


def services(files: Manifests, pairing: Pairing) -> list[Service]:
    found = [_as_written(manifest, files) for manifest in files.of(GROUP, "InferenceService")]
    used = {id(service.model) for service in found}
    for model in files.of(GROUP, *MODELS):
        if id(model) not in used:
            found.append(Service(model, Fields(None, model.fields.source), model.name, model, "", []))
    left_open = {str(one.model): one.model for one in found if one.model and not one.runtime_name}
    pairing.prepare(left_open.values())
    return [_paired(service, pairing, len(left_open) == 1) for service in found]


def service_of(manifest: Manifest, files: Manifests) -> Service:
    service = _as_written(manifest, files)
    return service if service.runtime_name else _paired(service, Pairing(files), False)


def _as_written(manifest: Manifest, files: Manifests) -> Service:
    spec, older = manifest.spec, manifest.spec.at("predictor.model")
    model_name = spec.at("model.name").word() or older["baseModel"].word()
    runtime_name = spec.at("runtime.name").word() or older["runtime"].word()
    model = files.find(GROUP, MODELS, model_name, manifest.namespace) if model_name else None
    runtime = files.find(GROUP, RUNTIMES, runtime_name, manifest.namespace) if runtime_name else None
    return Service(manifest, spec, model_name, model, runtime_name, [runtime] if runtime else [])


def _paired(service: Service, pairing: Pairing, is_alone: bool) -> Service:
    if service.model is None:
        return service
    service = replace(service, traits=pairing.traits(service.model))
    if service.runtime_name or service.model is None:
        return service
    return replace(service, runtimes=pairing.runtimes(service.model, service.origin.namespace, is_alone))
