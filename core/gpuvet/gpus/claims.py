"""What a node's labels say about its GPUs, checked against what NVML saw."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from gpuvet.base.schema import Model
from gpuvet.gpus.accelerator_classes import AcceleratorClass
from gpuvet.gpus.catalog import Catalog
from gpuvet.gpus.cloud_labels import cloud_gpus, number
from gpuvet.gpus.matching import Description, all_hold, is_fraction
from gpuvet.gpus.reading import Gpu
from gpuvet.objects import labels as keys
from gpuvet.objects.capability import Capability

Labels = Mapping[str, str]

_GFD = f"{keys.WHOLE_GPU}."


class Claim(Model):
    source: str = Field(description="The label or class that makes the claim.")
    claimed: str = Field(description="What the label says.")
    result: Literal["verified", "mismatch", "unrecognised"] = Field(description="Whether NVML agrees.")
    reason: str | None = Field(default=None, description="Why it does not.")


@dataclass(frozen=True)
class _Checker:
    gpus: Sequence[Gpu]
    catalog: Catalog

    def every_gpu(self, source: str, description: Description, count: int | None = None) -> Claim:
        holds = all_hold(description.matches(gpu, self.catalog) for gpu in self.gpus)
        # No GPU at all contradicts any claim but that of a name which may not be an NVIDIA GPU's.
        if not self.gpus:
            holds = None if description.name and not self.catalog.product(description.name) else False
        elif count is not None and count != len(self.gpus):
            holds = False
        return self.claim(source, f"{count} x {description}" if count else str(description), holds)

    def accelerator_class(self, source: str, accelerator: AcceleratorClass) -> Claim:
        claimed = str(accelerator.description)
        if features := accelerator.spec.capabilities.features:
            claimed += f" with {', '.join(features)}"
        return self.claim(source, claimed, accelerator.describes(self.gpus, self.catalog))

    def claim(self, source: str, claimed: str, holds: bool | None) -> Claim:
        if holds is None:
            return Claim(source=source, claimed=claimed, result="unrecognised")
        if holds:
            return Claim(source=source, claimed=claimed, result="verified")
        reason = f"{source} claims {claimed}, but NVML found {describe(self.gpus, self.catalog)}"
        return Claim(source=source, claimed=claimed, result="mismatch", reason=reason)


def check_claims(
    labels: Labels,
    classes: Sequence[AcceleratorClass],
    gpus: Sequence[Gpu],
    set_aside: Sequence[Gpu],
    catalog: Catalog,
    node_name: str | None,
) -> list[Claim]:
    """Every claim made of the node, with its result. `set_aside` holds its display-only cards."""
    checker = _Checker(gpus, catalog)
    return [
        *_instance_type(labels, checker),
        *_feature_discovery(labels, checker, set_aside),
        *_cloud_labels(labels, checker),
        *_classes(labels, node_name, classes, checker),
    ]


def describe(gpus: Sequence[Gpu], catalog: Catalog) -> str:
    kinds = Counter(
        f"{gpu}{', a fraction of that card' if is_fraction(gpu, catalog) else ''}" for gpu in gpus
    )
    return " and ".join(f"{count} x {kind}" for kind, count in kinds.items()) or "no GPU"


def _instance_type(labels: Labels, checker: _Checker) -> Iterator[Claim]:
    name = keys.instance_type(labels) or ""
    if known := checker.catalog.instance_type(name):
        description = Description(known.product.name, memory_mib=known.memory_mib, whole=not known.fractional)
        yield checker.every_gpu(f"{keys.INSTANCE_TYPE}={name}", description, known.count)


def _feature_discovery(labels: Labels, checker: _Checker, set_aside: Sequence[Gpu]) -> Iterator[Claim]:
    """On a mixed node its labels describe one of the products, which may be the display card."""
    product = labels.get(f"{_GFD}product", "").removesuffix("-SHARED")
    name, slices, _ = product.partition("-MIG-")
    count = None if slices else number(labels.get(f"{_GFD}count"))
    description = Description(
        name or None,
        _capability(labels.get(f"{_GFD}compute.major"), labels.get(f"{_GFD}compute.minor")),
        None if slices else number(labels.get(f"{_GFD}memory")),
    )
    if description == Description() and count is None:
        return
    cards = [*checker.gpus, *set_aside]
    outcomes = [description.matches(gpu, checker.catalog) for gpu in cards]
    alike = [gpu for gpu, outcome in zip(cards, outcomes, strict=True) if outcome is not False]
    names = Counter(gpu.name for gpu in alike)
    counts = {len(cards), len(alike), *names.values()}
    # Under the `mixed` MIG strategy, the count may leave out the GPUs that are split.
    counts.add(sum(not gpu.mig_enabled for gpu in alike))
    holds = True if True in outcomes else None if alike else False
    if count is not None and count not in counts:
        holds = False
    claimed = f"{count} x {description}" if count else str(description)
    yield checker.claim("GPU Feature Discovery", claimed, holds)


def _cloud_labels(labels: Labels, checker: _Checker) -> Iterator[Claim]:
    known = checker.catalog.instance_type(keys.instance_type(labels) or "")
    whole = not (known and known.fractional)
    sizes = [gpu.memory_mib for gpu in checker.gpus if gpu.memory_mib]
    for said in cloud_gpus(labels):
        name, count = said.name, said.count
        if name and said.is_accelerator_type:
            name, count = checker.catalog.spell_out(name), None
        description = Description(
            name, memory_mib=said.memory_mib(sizes), whole=whole and not said.is_fractional
        )
        yield checker.every_gpu(said.source, description, count)


def _classes(
    labels: Labels, node_name: str | None, classes: Sequence[AcceleratorClass], checker: _Checker
) -> Iterator[Claim]:
    if name := labels.get(keys.CLAIMED_CLASS):
        source = f"{keys.CLAIMED_CLASS}={name}"
        if named := next((accelerator for accelerator in classes if accelerator.name == name), None):
            yield checker.accelerator_class(source, named)
        else:
            yield checker.every_gpu(source, Description(_as_product(name, checker.catalog), whole=True))
    for accelerator in sorted(classes, key=lambda accelerator: accelerator.name):
        if accelerator.selects(labels, node_name):
            yield checker.accelerator_class(f"AcceleratorClass {accelerator.name}", accelerator)


def _as_product(name: str, catalog: Catalog) -> str:
    return name.upper() if catalog.product(name) else name


def _capability(major: str | None, minor: str | None) -> Capability | None:
    try:
        return Capability.parse(f"{major}.{minor}")
    except ValueError:
        return None
