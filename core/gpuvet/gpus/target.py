"""The hardware that a fit is judged against."""

import re
from collections.abc import Iterator, Mapping

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.base.schema import Model, did_you_mean
from gpuvet.base.text import shorten
from gpuvet.gpus.catalog import EXTRA_FILES_VARIABLE, Catalog, InstanceType, Product
from gpuvet.gpus.cloud_labels import cloud_gpus, number
from gpuvet.gpus.matching import mig_profile, size_in_name, size_of_variant, slice_mib
from gpuvet.gpus.reading import Gpu
from gpuvet.objects import labels as names
from gpuvet.objects.capability import Capability

_DISCOVERY = names.WHOLE_GPU
_DRIVER_KEYS = ("nvidia.com/cuda.driver-version.major", "nvidia.com/cuda.driver.major")
_GKE_PARTITION = "cloud.google.com/gke-gpu-partition-size"
_FORM_FACTOR = re.compile(r"\b(?:pcie|nvl|sxm\d?|hbm3)\b", re.IGNORECASE)
_IF_UNLISTED = f"give --compute-capability, or add it to a file listed in {EXTRA_FILES_VARIABLE}"


class Target(Model):
    """A node, a pool or a bare capability. What is not known is None, and refuses nothing."""

    name: str
    """What a message calls it: a node's name, an instance type, "this machine"."""
    compute_capability: Capability
    product: str | None = None
    memory_mib: int | None = None
    """Per GPU, or per MIG slice. Where the size is open, the most that it can be."""
    open_sizes_mib: tuple[int, ...] = ()
    """The sizes that it may have, the commonest first; none where the size is known."""
    count: int | None = None
    instance_type: str | None = None
    driver: str | None = None
    """Its version, or only the first number of it."""

    @property
    def gpu(self) -> Gpu:
        return Gpu(
            index=0, name=self.product, compute_capability=self.compute_capability, memory_mib=self.memory_mib
        )

    def in_each_size(self) -> list["Target"]:
        sized = ({"memory_mib": size, "open_sizes_mib": ()} for size in self.open_sizes_mib)
        return [self.model_copy(update=size) for size in sized] or [self]


def memory_of(pool: InstanceType) -> int | None:
    """Per GPU. Where the size is open it is the largest, since memory refuses only what is certain."""
    return pool.memory_mib or max(pool.product.memory_mib, default=None)


def target_of_instance_type(name: str, catalog: Catalog) -> Target:
    pool = catalog.instance_type(name.strip())
    if pool is None:
        name = shorten(name, 80)
        hint = did_you_mean(name, (known.name for known in catalog.instance_types.values()))
        raise BadInput(f"{name!r} is not a known instance type with an NVIDIA GPU{hint}", fix=_IF_UNLISTED)
    return Target(
        name=pool.name,
        compute_capability=pool.product.compute_capability,
        product=pool.product.name,
        memory_mib=memory_of(pool),
        open_sizes_mib=_open_sizes(pool.memory_mib, pool.product),
        count=pool.count,
        instance_type=pool.name,
    )


def target_of_gpu(name: str, catalog: Catalog) -> Target:
    """From `a10g`, `a100-80gb` or NVML's name. With no size in the name, any that is sold."""
    target = _of_product(name, catalog)
    if target is None:
        name = shorten(name, 80)
        hint = did_you_mean(re.sub(r"(?i)nvidia|tesla|\d+gb", "", name).strip(" -_"), catalog.products)
        raise BadInput(f"{name!r} is not a known GPU{hint}", fix=_IF_UNLISTED)
    return target


def target_of_labels(name: str, labels: Mapping[str, str], catalog: Catalog) -> Target:
    """From the best evidence among a node's labels. Lesser evidence that agrees fills its gaps.

    Raises BadInput where a label that states the capability is malformed.
    """
    found = [target for target in _evidence(labels, catalog) if target]
    if not found:
        raise CouldNotTell(
            f"the labels of {name} name no known GPU or instance type", fix=f"add {names.COMPUTE_CAPABILITY}"
        )
    facts: dict[str, object] = {
        "name": name,
        "driver": next(filter(None, map(labels.get, _DRIVER_KEYS)), None),
    }
    for target in found:
        products = {catalog.product(str(p)) for p in (target.product, facts.get("product")) if p}
        if target.compute_capability == found[0].compute_capability and len(products) <= 1:
            if (facts.get("open_sizes_mib") and target.memory_mib) or "memory_mib" not in facts:
                facts |= target.model_dump(include={"memory_mib", "open_sizes_mib"}, exclude_none=True)
            # The number of cards is not the number of their slices.
            of_cards = {"count"} if mig_profile(str(facts.get("product"))) else set()
            facts = target.model_dump(exclude_none=True, exclude=of_cards) | facts
    return Target.model_validate(facts)


def _evidence(labels: Mapping[str, str], catalog: Catalog) -> Iterator[Target | None]:
    def described(product: str, memory: str, count: str, has: Capability | None = None) -> Target | None:
        """The arguments are label keys."""
        target = _of_product(labels.get(product, ""), catalog)
        if has and (target is None or target.compute_capability != has):
            target = Target(name="", compute_capability=has, product=labels.get(product) or None)
        return _with_numbers(target, number(labels.get(memory)), number(labels.get(count)))

    stated = _capability(labels, names.COMPUTE_CAPABILITY) or _capability(labels, names.SM)
    yield described(names.PRODUCT, names.MEMORY_MIB, names.COUNT, stated)
    discovered = _capability(labels, f"{_DISCOVERY}.compute.major", f"{_DISCOVERY}.compute.minor")
    yield described(f"{_DISCOVERY}.product", f"{_DISCOVERY}.memory", f"{_DISCOVERY}.count", discovered)
    if slice_mib(partition := labels.get(_GKE_PARTITION, "")):
        yield _of_product(f"{labels.get(names.GKE_ACCELERATOR, '')} MIG {partition}", catalog)
    for key in names.INSTANCE_TYPE_KEYS:
        if catalog.instance_type(labels.get(key, "")):
            yield target_of_instance_type(labels[key], catalog)
    for said in cloud_gpus(labels):
        if said.name and (product := catalog.product(said.name)):
            yield _with_numbers(
                _of_product(said.name, catalog), said.memory_mib(product.memory_mib), said.count
            )
    yield described(names.CLAIMED_CLASS, "", "")


def _with_numbers(target: Target | None, memory_mib: int | None, count: int | None) -> Target | None:
    sized: dict[str, object] = {"memory_mib": memory_mib, "open_sizes_mib": ()} if memory_mib else {}
    return target and target.model_copy(update=sized | {"count": count})


def _capability(labels: Mapping[str, str], *keys: str) -> Capability | None:
    if not all(key in labels for key in keys):
        return None
    text = ".".join(labels[key] for key in keys)
    try:
        return Capability.parse(f"{text[:-1]}.{text[-1:]}" if keys == (names.SM,) else text)
    except ValueError as error:
        raise BadInput(f"{' and '.join(keys)}: {error}") from None


def _of_product(name: str, catalog: Catalog) -> Target | None:
    product = catalog.product(name)
    if product is None:
        return None
    if part := slice_mib(name):
        return Target(name=name, compute_capability=product.compute_capability, product=name, memory_mib=part)
    largest = max(product.memory_mib, default=None)
    memory = size_in_name(catalog.spell_out(name), product)
    if memory and largest and memory > 2 * largest:
        # The 480GB in a GH200's name is the CPU's.
        memory = size_of_variant(name, product)
    # An override may tell an H100 NVL from an H100 PCIe.
    full_name = " ".join([product.name, *_FORM_FACTOR.findall(name)[:1]])
    return Target(
        name=name,
        compute_capability=product.compute_capability,
        product=full_name,
        memory_mib=memory or largest,
        open_sizes_mib=_open_sizes(memory, product),
    )


def _open_sizes(known_mib: int | None, product: Product) -> tuple[int, ...]:
    return product.memory_mib if known_mib is None and len(product.memory_mib) > 1 else ()
