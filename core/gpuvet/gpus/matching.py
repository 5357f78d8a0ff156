"""Whether a GPU is the one that a name, a size or a capability describes.

Every comparison has three outcomes: True, False, and None where the description means nothing to us.
An unknown name must never turn into a mismatch.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gpuvet.gpus.catalog import Catalog, Product, words
from gpuvet.gpus.reading import Gpu
from gpuvet.objects.capability import Capability

MEMORY_TOLERANCE = 0.10
"""ECC and the driver take their share: a 16 GiB T4 reports anything from 15109 to 16384 MiB."""

_VENDOR_WORDS = {"nvidia", "tesla", "geforce", "gpu"}
_FORM_FACTORS = {"pcie": "PCIe", "nvl": "NVL", "hbm3": "SXM"} | {
    f"sxm{n}": "SXM" for n in ("", 2, 3, 4, 5, 6)
}
_MIG = re.compile(r"(?<![a-z0-9.])((?:\d{1,2}c\.)?\d{1,2}g\.([1-9]\d{0,3})gb)", re.IGNORECASE)
# A vGPU profile ends in its GiB and a series: A10-4Q, A100D-2-20C. In lower case, `-8b` is a model's size.
_VIRTUAL = re.compile(r"-([1-9]\d{0,2})[ABCQcq](?![A-Za-z0-9.])")


@dataclass(frozen=True)
class Description:
    """What someone says of a GPU. A field left out is not checked."""

    name: str | None = None
    compute_capability: Capability | None = None
    memory_mib: int | None = None
    whole: bool = False
    """Whether the name, with no size, promises a whole card and not a virtual slice of one."""

    def __str__(self) -> str:
        facts = [f"compute capability {self.compute_capability}"] if self.compute_capability else []
        facts += [f"{self.memory_mib} MiB"] if self.memory_mib else []
        if self.name and facts:
            return f"{self.name} ({', '.join(facts)})"
        return self.name or (f"GPU with {' and '.join(facts)}" if facts else "GPU")

    def matches(self, gpu: Gpu, catalog: Catalog) -> bool | None:
        """False if anything stated is untrue, else None if the name is unknown, else True."""
        if self.compute_capability and self.compute_capability != gpu.compute_capability:
            return False
        if self.memory_mib and gpu.memory_mib and not same_size(self.memory_mib, gpu.memory_mib):
            return False
        return self._name_matches(catalog.spell_out(self.name), gpu, catalog) if self.name else True

    def _name_matches(self, name: str, gpu: Gpu, catalog: Catalog) -> bool | None:
        said, seen = words(name) - _VENDOR_WORDS, words(gpu.name or "")
        product, actual = catalog.product(name), catalog.product(gpu.name or "")
        if product is None:
            return True if said and said <= seen else None
        if actual is None:
            return None if _could_be(product, gpu) else False
        if product.name != actual.name or _form_factors_differ(said, seen):
            return False
        size = size_in_name(name, product)
        if size and gpu.memory_mib:
            # A size that NVML's own name holds need not be the GPU's memory: GH200 480GB has 96 GiB.
            return same_size(size, gpu.memory_mib) or size == size_in_name(gpu.name or "", product)
        return not (self.whole and not self.memory_mib and is_fraction(gpu, catalog))


def same_size(one_mib: int, other_mib: int) -> bool:
    return abs(one_mib - other_mib) <= MEMORY_TOLERANCE * max(one_mib, other_mib)


def size_in_name(name: str, product: Product) -> int | None:
    """The MiB in `a100-80gb`, `a100-80g-4`, `A100 80` or `H100 NVL`. In `nvidia-h100-8`, 8 is a count."""
    if explicit := re.search(r"(?<![a-z0-9.])(\d{1,4}) ?g(?:i?b?)(?![a-z0-9.])", name.lower()):
        return int(explicit[1]) * 1024
    numbers = sorted(int(word) * 1024 for word in words(name) if word.isdigit() and len(word) <= 3)
    sold = (n for n in numbers if any(same_size(n, size) for size in product.memory_mib))
    return next(sold, None) or size_of_variant(name, product)


def size_of_variant(name: str, product: Product) -> int | None:
    return next((v.memory_mib for v in product.variants if words(" ".join(v.words)) & words(name)), None)


def is_fraction(gpu: Gpu, catalog: Catalog) -> bool:
    """Whether this is a virtual GPU with a part of the card's memory."""
    product = catalog.product(gpu.name or "")
    if not (product and product.memory_mib and gpu.memory_mib):
        return False
    smallest = min(product.memory_mib)
    return gpu.memory_mib < smallest and not same_size(gpu.memory_mib, smallest)


def all_hold(outcomes: Iterable[bool | None]) -> bool | None:
    seen = set(outcomes)
    return False if False in seen else None if None in seen else True


def _could_be(product: Product, gpu: Gpu) -> bool:
    """For a GPU whose name is not in the catalog, which may be a board code such as PG506-232."""
    sizes = [same_size(size, gpu.memory_mib) for size in product.memory_mib if gpu.memory_mib]
    return product.compute_capability == gpu.compute_capability and (any(sizes) or not sizes)


def _form_factors_differ(said: frozenset[str], seen: frozenset[str]) -> bool:
    one, other = ({_FORM_FACTORS[word] for word in name if word in _FORM_FACTORS} for name in (said, seen))
    return bool(one and other and one != other)


def mig_profile(name: str) -> str | None:
    return match[1].lower() if (match := _MIG.search(name)) else None


def slice_mib(name: str) -> int | None:
    """The size of a part of a GPU, from the name of a device, a label or a resource."""
    if match := _MIG.search(name):
        return int(match[2]) * 1024
    return int(match[1]) * 1024 if (match := _VIRTUAL.search(name)) else None
