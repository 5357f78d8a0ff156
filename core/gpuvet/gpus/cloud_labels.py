"""What the labels of Karpenter, EKS Auto Mode and GKE say about a node's GPUs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gpuvet.gpus.matching import same_size
from gpuvet.objects import labels as keys


@dataclass(frozen=True)
class CloudGpu:
    source: str
    """What a message calls these labels."""
    name: str | None
    count: int | None
    stated_mib: int | None = None
    """Of one GPU, or of all of them."""
    is_fractional: bool = False
    is_accelerator_type: bool = False
    """Whether the name is one of GKE's, which is all that the node is held to."""

    def memory_mib(self, sizes: Sequence[int]) -> int | None:
        """Per GPU, given the sizes that one may have."""
        if self.stated_mib and self.count and is_a_sum(self.stated_mib, self.count, sizes):
            return self.stated_mib // self.count
        return self.stated_mib


def cloud_gpus(labels: Mapping[str, str]) -> Iterator[CloudGpu]:
    for prefix in keys.PROVISIONER_PREFIXES:
        name, count, memory = (labels.get(prefix + part) for part in ("name", "count", "memory"))
        gpu = CloudGpu(f"{prefix}*", name, number(count), number(memory), is_fractional=count == "0")
        if gpu.name or gpu.count or gpu.stated_mib:
            yield gpu
    if name := labels.get(keys.GKE_ACCELERATOR):
        count = labels.get(f"{keys.GKE_ACCELERATOR}-count")
        yield CloudGpu(f"{keys.GKE_ACCELERATOR}={name}", name, number(count), is_accelerator_type=True)


def is_a_sum(stated_mib: int, count: int, sizes: Sequence[int]) -> bool:
    """EC2 has given the memory of some types as the sum over their GPUs. What one GPU can have is no sum."""
    is_of_one = any(same_size(stated_mib, size) for size in sizes)
    return not is_of_one and any(same_size(stated_mib, count * size) for size in sizes)


def number(value: str | None) -> int | None:
    """A count or a size in a label. One that is 0 or malformed is not known."""
    return (int(value) or None) if value and re.fullmatch(r"[0-9]{1,9}", value) else None
