"""Which accelerator class OME would apply to a service. It goes by the list, and never looks at the GPU."""

import json
import shlex
from collections.abc import Iterator, Sequence

from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json
from gpuvet.gpus.accelerator_classes import KIND
from gpuvet.gpus.target import Target
from gpuvet_cli.drafting.draft import Draft
from gpuvet_cli.files.manifests import Manifests
from gpuvet_cli.linting.findings import RuleFinding, Severity
from gpuvet_cli.linting.fits import Judge
from gpuvet_cli.stacks.ome import find_class, override_for
from gpuvet_cli.stacks.ome_runtimes import GROUP, Service


def candidates(service: Service, files: Manifests) -> list[str]:
    """The classes that OME may apply. There are several where its policy goes by price or benchmarks."""
    if service.pinned_class:
        return [service.pinned_class]
    constraints = service.spec.at("acceleratorSelector.constraints")
    allowed = [name for name in service.listed_classes if _meets(name, constraints, files)]
    return {"": [], "FirstAvailable": allowed[:1]}.get(_policy(service), allowed)


def has_a_choice(service: Service) -> bool:
    return bool(service.spec and (service.pinned_class or _policy(service) or service.listed_classes))


def class_findings(
    service: Service, draft: Draft, targets: Sequence[Target], files: Manifests, judge: Judge
) -> Iterator[RuleFinding]:
    def finding(severity: Severity, message: str, right: str | None = None) -> RuleFinding:
        return RuleFinding(severity, "class", message, _patch(service, right) if right else None)

    chosen = candidates(service, files)
    if service.runtime is None and not service.pinned_class:
        yield finding("unknown", "its runtime, which lists the classes, is not in these files; add it")
        return
    if service.pinned_class and service.runtime and service.pinned_class not in service.listed_classes:
        yield finding("warning", f"it pins {service.pinned_class}, which {service.runtime} does not list")
    if service.pinned_class and any(judge.satisfies(target, service.pinned_class) for target in targets):
        return
    for target in {(t.product, t.memory_mib, t.compute_capability): t for t in targets}.values():
        holds = {judge.satisfies(target, name) for name in chosen}
        right = _right_class(service, draft, target, files, judge)
        gpu = (
            f"the {target.product} of {target.name}"
            if target.product not in (None, target.name)
            else target.name
        )
        instead = (
            f"{right} is its class" if right else "no class that the runtime lists is known to describe it"
        )
        if not chosen:
            if right in service.class_configs:
                yield finding(
                    "warning", f"it selects no class, so {gpu} does not get {right}'s settings", right
                )
        elif holds == {False}:
            differs = any(len(override_for(n, service, draft, files)) > 1 for n in (*chosen, right or ""))
            severity: Severity = "error" if differs or service.pinned_class or not right else "warning"
            yield finding(severity, f"{_choice(service, chosen, draft, files)} to {gpu}; {instead}", right)
        elif len(chosen) > 1 and holds != {True}:
            message = f"its policy {_policy(service)} picks from {', '.join(chosen)} without regard to {gpu}"
            yield finding("unknown", f"{message}; {instead}", right)
        elif holds != {True}:
            yield finding("unknown", f"whether {chosen[0]} describes {gpu} is not known; add that {KIND}")


def _policy(service: Service) -> str:
    own = service.spec.at("engine.acceleratorOverride.policy").word()
    return own or service.spec.at("acceleratorSelector.policy").word()


def _meets(name: str, constraints: Fields, files: Manifests) -> bool:
    if name in constraints["excludedClasses"].texts():
        return False
    found, manifest = find_class(name, files), files.find(GROUP, [KIND], name, "")
    if found is None or manifest is None:
        return True
    gib = (found.description.memory_mib or 0) / 1024
    features = {feature.lower() for feature in found.spec.capabilities.features}
    family = manifest.spec["family"].word().lower()
    families = {word.lower() for word in constraints["architectureFamilies"].texts()}
    least = constraints["minArchitectureVersion"].word() or constraints["minComputeCapability"].word()
    return (
        constraints["minMemory"].count() <= gib <= (constraints["maxMemory"].count() or gib)
        and features >= {feature.lower() for feature in constraints["requiredFeatures"].texts()}
        and (not families or bool(families & {family, f"{found.spec.vendor.lower()}-{family}"}))
        # OME compares these as text, so that to it 10.0 is below 8.0.
        and manifest.spec.at("capabilities.computeCapability").word() >= least
    )


def _right_class(
    service: Service, draft: Draft, target: Target, files: Manifests, judge: Judge
) -> str | None:
    names = service.listed_classes if service.runtime else list(judge.classes)
    satisfied = [name for sized in target.in_each_size() for name in names if judge.satisfies(sized, name)]

    def is_too_large(name: str) -> bool:
        return bool(target.count and override_for(name, service, draft, files).get("gpus", 1) > target.count)

    return min(satisfied, key=is_too_large, default=None)


def _choice(service: Service, chosen: Sequence[str], draft: Draft, files: Manifests) -> str:
    if len(chosen) > 1:
        return f"OME would apply one of {', '.join(chosen)}"
    sizes = tuple(f"{flag}=" for flag in draft.dialect.names.sizes.values())
    size = [
        arg for arg in override_for(chosen[0], service, draft, files).get("args", ()) if arg.startswith(sizes)
    ]
    settings = f"{chosen[0]} ({' '.join(size)})" if size else chosen[0]
    if service.pinned_class:
        return f"it pins the class, and so applies {settings}"
    return f"by the order of the runtime's list, OME would apply {settings}"


def _patch(service: Service, name: str) -> str:
    pin: Json = {"acceleratorClass": name}
    is_on_the_engine = service.spec.at("engine.acceleratorOverride.acceleratorClass")
    spec = {"engine": {"acceleratorOverride": pin}} if is_on_the_engine else {"acceleratorSelector": pin}
    origin = service.origin
    where = ["-n", origin.namespace] if origin.namespace else []
    patch = ["--type=merge", "-p", json.dumps({"spec": spec})]
    return shlex.join(["kubectl", "patch", f"inferenceservices.{GROUP}", origin.name, *where, *patch])
