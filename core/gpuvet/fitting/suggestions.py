"""The ways out of a refusal: the figures, the flags that would fit, and the hardware that would."""

import functools
import re
from bisect import bisect_left
from collections.abc import Iterator

from gpuvet.engines.flags import flags_of
from gpuvet.fitting.footprint import Footprint, footprint, gpu_bytes
from gpuvet.gpus.catalog import Catalog, InstanceType
from gpuvet.gpus.target import memory_of
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.capability import Capability
from gpuvet.objects.preset import PresetSpec, Requirements

USABLE_SHARE = 0.9
"""What is left of a GPU after activations and CUDA's own share, roughly. Advice stays within it."""

WEIGHTS_NOT_COUNTED = "the size of its weights is unknown and was not counted; set requirements.weightsGiB"

_CONTEXT_STEP = 1024

_MOST_SUGGESTIONS = 3


def memory_finding(size: Footprint, gib: float, gpu: str) -> str:
    room = gib * size.gpus_in_all
    has = f"{gib:.1f} GiB"
    if size.gpus_in_all > 1:
        has += f", which makes {room:.1f} GiB on {size.gpus_in_all} GPUs"
    if not size.cannot_start_in(room):
        needs = f"its weights and overhead need {size.weights_gib + size.overhead_gib:.1f} GiB of memory"
        return f"{needs} and {gpu} offers {has}"
    if size.share < 1:
        has += f", of which {size.share_flag}={size.share:g} allows {room * size.share:.1f} GiB"
    cache = f"its KV cache for {size.context:,} tokens"
    if not size.cache_gib:
        subject = "its weights need"
    elif not size.weights_gib:
        subject = f"{cache} alone needs"
    else:
        subject = f"its weights ({size.weights_gib:.1f} GiB) and {cache} ({size.cache_gib:.1f} GiB) need"
    return f"{subject} {size.weights_gib + size.cache_gib:.1f} GiB of memory and {gpu} offers {has}"


def changes_that_fit(checkpoint: Checkpoint | None, spec: PresetSpec, gib: float, gpus: int) -> Iterator[str]:
    """Each is enough by itself. `gib` is for one GPU, and `gpus` is the most that can be had."""

    def after(flag: str, count: int = spec.gpus) -> Footprint:
        return footprint(checkpoint, spec.model_copy(update={"args": (*spec.args, flag), "gpus": count}))

    def is_roomy(size: Footprint) -> bool:
        return size.total_gib <= gib * size.gpus_in_all * min(size.share, USABLE_SHARE)

    now, names = footprint(checkpoint, spec), flags_of(spec).names
    lengths = range(_CONTEXT_STEP, now.context, _CONTEXT_STEP)
    if fitting := bisect_left(lengths, True, key=lambda n: not is_roomy(after(f"{names.context}={n}"))):
        # With the weights unknown, no length can be promised.
        yield f"{names.context}={lengths[fitting - 1] if now.weights_gib else 'auto'}"
    if now.share < USABLE_SHARE and is_roomy(after(flag := f"{names.memory_share}={USABLE_SHARE}")):
        yield flag
    heads = checkpoint.attention_heads if checkpoint else None
    for count in (2, 4, 8):
        size = after(flag := f"{names.tensor}={count}", count)
        divides = (heads or count) % count == 0
        if divides and now.gpus < size.gpus <= gpus and is_roomy(size):
            yield f"`gpus: {size.gpus}` with {flag}"
            return


def memory_warnings(checkpoint: Checkpoint | None, spec: PresetSpec, gib: float) -> Iterator[str]:
    size = footprint(checkpoint, spec)
    room = gib * size.gpus_in_all
    if size.exceeds(room):
        return
    if size.total_gib > room * USABLE_SHARE:
        yield f"memory is tight: it needs {size.total_gib:.1f} of {room:.1f} GiB"
    if flags_of(spec).facts.settings_file:
        yield "the flags in its --config file are not read, so only declared memory is judged"
    elif checkpoint and not (gpu_bytes(checkpoint, flags_of(spec)) or spec.requirements.weights_gib):
        yield WEIGHTS_NOT_COUNTED
    measured = footprint(checkpoint, spec.model_copy(update={"requirements": Requirements()}))
    if spec.requirements.weights_gib and measured.exceeds(room):
        yield f"it fits only by requirements.weightsGiB; its files give {measured.weights_gib:.1f} GiB"
    if size.likely_cache_gib > room * size.share:
        yield (
            f"its KV cache for the config's {size.context:,} tokens alone needs "
            f"{size.likely_cache_gib:.1f} of {room:.1f} GiB; set {flags_of(spec).names.context}"
        )


@functools.lru_cache(maxsize=1024)
def suggest_pools(catalog: Catalog, cloud: str | None, need: Capability, size: Footprint) -> tuple[str, ...]:
    """The most modest that fit, one for each GPU: a cloud's instance families or, with no cloud, products."""
    fitting = [
        pool
        for pool in catalog.instance_types.values()
        if cloud in (None, pool.cloud) and not pool.fractional and _fits(pool, need, size)
    ]
    by_product: dict[str, str] = {}
    for pool in sorted(fitting, key=_modesty):
        by_product.setdefault(pool.product.name, _suggestion(pool, size) if cloud else pool.product.name)
    return tuple(dict.fromkeys(by_product.values()))[:_MOST_SUGGESTIONS]


def _modesty(pool: InstanceType) -> tuple[Capability, int, int]:
    return pool.product.compute_capability, pool.count, memory_of(pool) or 0


def _fits(pool: InstanceType, need: Capability, size: Footprint) -> bool:
    memory = memory_of(pool)
    roomy = memory is None or size.total_gib <= size.share * size.gpus_in_all * memory / 1024
    return roomy and pool.count >= size.gpus and pool.product.compute_capability >= need


def _suggestion(pool: InstanceType, size: Footprint) -> str:
    """The family (g6, a3-highgpu, NCads_H100_v5), unless only its larger sizes have enough GPUs."""
    if size.gpus > 1:
        return pool.name
    return re.sub(r"\..*|-\d+g?$|^Standard_|(?<=^Standard_N[A-Z])\d+", "", pool.name)
