"""The least GPU memory that a Preset takes: its weights, and the KV cache of one request of full length.

vLLM refuses to start without room for both, and SGLang without room for the weights. Activations and CUDA's
own share are left out, so a Preset that exceeds this certainly cannot fit, and one that does not may still
run out of memory.
"""

import re
from dataclasses import dataclass

from gpuvet.engines.flags import Flags, flags_of
from gpuvet.models.checkpoint import Checkpoint, dtype_named
from gpuvet.models.formats import weight_format
from gpuvet.models.quantization import format_of_method
from gpuvet.objects.preset import PresetSpec

_GIB = 2**30
_MEMORY_TOLERANCE = 1.1
"""A card sold as 24 GB reports 22.5 GiB, and people budget by the name."""
_FEWEST_CACHE_BITS = 2
_RESHAPES_THE_CACHE = re.compile(r"layer|head|window|causal|architectures|model_type|hidden|lora_rank")


@dataclass(frozen=True)
class Footprint:
    gpus: int
    """On one node."""
    gpus_in_all: int
    """That hold the weights, on every node."""
    weights_gib: float
    """At the least; 0 where it is not known."""
    overhead_gib: float
    """As declared. It includes the KV cache."""
    cache_gib: float
    likely_cache_gib: float
    """In place of `cache_gib` where neither the weights nor the context is stated. It refuses nothing."""
    context: int
    """The tokens that the cache is for."""
    share: float
    """How much of each GPU the flags let the engine use."""
    share_flag: str

    @property
    def total_gib(self) -> float:
        return self.weights_gib + max(self.overhead_gib, self.cache_gib)

    def exceeds(self, gib: float) -> bool:
        """Whether it certainly cannot fit in that much GPU memory."""
        return self.cannot_start_in(gib) or self.weights_gib + self.overhead_gib > gib * _MEMORY_TOLERANCE

    def cannot_start_in(self, gib: float) -> bool:
        return self.weights_gib + self.cache_gib > gib * self.share


def footprint(checkpoint: Checkpoint | None, spec: PresetSpec) -> Footprint:
    flags, declared = flags_of(spec), spec.requirements
    facts, split = flags.facts, flags.facts.parallelism
    gpus, replicas = max(spec.gpus, split.gpus), split.replicas
    in_all = max(gpus * split.nodes, split.replica_gpus * replicas)
    if checkpoint is None or facts.settings_file:
        # That file may hold any flag, and only the engine's machine has it.
        checkpoint = Checkpoint()
    copies = replicas if checkpoint.dense or not split.shares_experts else 1
    weights = (declared.weights_gib or _loaded_gib(checkpoint, flags)) * copies
    context = _context(checkpoint, flags)
    cache = _cache_gib(checkpoint, flags, context) * replicas
    is_certain = weights or facts.context
    return Footprint(
        gpus=gpus,
        gpus_in_all=in_all,
        weights_gib=_after_offloading(weights, in_all, flags),
        overhead_gib=declared.overhead_gib or 0,
        cache_gib=cache if is_certain else 0,
        likely_cache_gib=0 if is_certain else cache,
        context=context,
        share=facts.memory_share,
        share_flag=flags.names.memory_share,
    )


def format_at_load(checkpoint: Checkpoint, flags: Flags) -> str | None:
    """A quantization flag converts plain weights. For quantized ones it only picks the loader."""
    name = format_of_method(flags.facts.quantization or "")
    return None if checkpoint.formats or name in ("", "none", "auto") else name


def gpu_bytes(checkpoint: Checkpoint, flags: Flags) -> int | None:
    """The size of the files, less the tables that stay in host memory. None where either is unknown."""
    stored, tables = checkpoint.weights_bytes, checkpoint.tables
    if not (stored and tables and tables.kind in flags.facts.host_tables):
        return stored
    return stored - tables.size_bytes if tables.size_bytes and tables.size_bytes < stored else None


def _loaded_gib(checkpoint: Checkpoint, flags: Flags) -> float:
    """The least that the weights take on the GPUs, which can be less than they take on disk."""
    gib = (gpu_bytes(checkpoint, flags) or 0) / _GIB
    if checkpoint.formats:
        return gib
    stored_bits = 16 if checkpoint.dtype in ("bfloat16", "float16") else 32
    name = format_at_load(checkpoint, flags)
    if name or flags.facts.quantizes_by_config:
        return gib * weight_format(name or "online").bits / stored_bits
    return gib * _dtype_bits(flags) / stored_bits


def _dtype_bits(flags: Flags) -> int:
    return 32 if dtype_named(flags.facts.dtype) == "float32" else 16


def _after_offloading(gib: float, gpus: int, flags: Flags) -> float:
    if (each := flags.facts.offloaded_gib) is None:
        return 0
    return max(gib - each * gpus, 0)


def _context(checkpoint: Checkpoint, flags: Flags) -> int:
    """0 where the cache is not sized, as with `auto`: vLLM then takes the longest context that fits."""
    cache, overrides = checkpoint.kv_cache, flags.facts.config_overrides
    if cache is None or not flags.dialect.reserves_context or _RESHAPES_THE_CACHE.search(overrides):
        return 0
    if flags.facts.context is not None:
        return flags.facts.context_tokens or 0
    if re.search(r"(?<!original.)max.(position|seq)", overrides):
        return 0
    windows = [group.window for group in cache.layers if group.window and flags.facts.ignores_windows]
    return min([cache.context or 0, *windows])


def _cache_gib(checkpoint: Checkpoint, flags: Flags, context: int) -> float:
    if checkpoint.kv_cache is None:
        return 0
    numbers = checkpoint.kv_cache.numbers(context, flags.facts.parallelism.tensor)
    shared_by = flags.facts.parallelism.cache_shards
    return numbers * _cache_bits(checkpoint.kv_cache.bits, flags) / 8 / shared_by / _GIB


def _cache_bits(own: int, flags: Flags) -> int:
    asked = flags.facts.cache_dtype
    if asked == "auto":
        return own if own < 16 else _dtype_bits(flags)
    if dtype_named(asked):
        return 16
    return 8 if asked.startswith(("fp8", "int8")) else _FEWEST_CACHE_BITS
