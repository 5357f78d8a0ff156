"""What stops an engine from starting though the hardware would do: flags that it rejects or cannot meet."""

import re
from collections.abc import Iterator

from gpuvet.engines.flags import Flags, flags_of
from gpuvet.engines.loaders import UNQUANTIZED, contradicts
from gpuvet.fitting.footprint import footprint
from gpuvet.gpus.catalog import Catalog
from gpuvet.gpus.target import Target
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.capability import HOPPER, Capability
from gpuvet.objects.preset import PresetSpec

_MIG_BEFORE_HOPPER = Capability(8, 0)
_CHANGES_THE_CONTEXT = re.compile(r"rope|position|seq|max.len|\$")
_CHANGES_THE_FORMAT = re.compile(r"quant|compression|\$")
_CHANGES_THE_HEADS = re.compile(r"heads|\$")


def blockers(
    checkpoint: Checkpoint | None, spec: PresetSpec, target: Target, gib: float | None, catalog: Catalog
) -> Iterator[str]:
    """`gib` is the memory of one GPU, where that is known."""
    asked = footprint(checkpoint, spec)
    used = footprint(checkpoint, spec.model_copy(update={"gpus": 1}))
    if asked.gpus > spec.gpus:
        yield f"its flags take {asked.gpus} GPUs and it requests {spec.gpus}; set `gpus: {asked.gpus}`"
    flags = flags_of(spec)
    is_spread_too_little = gib and used.exceeds(gib * used.gpus_in_all) and not flags.facts.settings_file
    if gib and is_spread_too_little and not asked.exceeds(gib * asked.gpus_in_all):
        yield (
            f"it requests {spec.gpus} GPUs, and does not fit on the {used.gpus} that its flags use; "
            f"add {flags.names.tensor}={spec.gpus}"
        )
    yield from rejections(checkpoint, spec)
    if "/mig-" in spec.resource_name and _lacks_mig(target, catalog):
        yield f"it requests {spec.resource_name}, and the {target.product or 'GPU'} has no MIG"


def parallelism_is_known(spec: PresetSpec) -> bool:
    """Not where a variable or a wrapper sets it, nor where Ray may find GPUs on other nodes."""
    return starts_its_engine(spec) and flags_of(spec).facts.parallelism.is_known


def starts_its_engine(spec: PresetSpec) -> bool:
    """A wrapper may change the flags and the variables on their way."""
    return any(spec.engine in word for word in spec.command)


def _lacks_mig(target: Target, catalog: Catalog) -> bool:
    has, product = target.compute_capability, catalog.product(target.product or "")
    return (has < HOPPER and has != _MIG_BEFORE_HOPPER) or bool(product and product.no_mig)


def rejections(checkpoint: Checkpoint | None, spec: PresetSpec) -> Iterator[str]:
    """The blockers that hold on any hardware."""
    flags = flags_of(spec)
    facts, split = flags.facts, flags.facts.parallelism
    if split.flaw and split.is_known and not facts.settings_file:
        yield split.flaw
    # A settings file may change config.json in any way.
    if checkpoint is None or facts.settings_file:
        return
    changes = " ".join((facts.config_overrides, *facts.rewrites))
    if not _CHANGES_THE_CONTEXT.search(changes) and not _allows_any_context(spec, flags):
        yield from _context(checkpoint, flags)
    if not _CHANGES_THE_FORMAT.search(changes):
        yield from _quantization(checkpoint, flags)
    if not _CHANGES_THE_HEADS.search(changes):
        yield from _heads(checkpoint, flags)


def _allows_any_context(spec: PresetSpec, flags: Flags) -> bool:
    name = flags.dialect.longer_context
    values = {variable.name: "1" if variable.value_from else variable.value or "" for variable in spec.env}
    is_set = values.get(name, "").lower() not in ("", "0", "false")
    return is_set or any(name in word for word in spec.command)


def _context(checkpoint: Checkpoint, flags: Flags) -> Iterator[str]:
    asked, longest, names = flags.facts.context_tokens, checkpoint.longest_context, flags.names
    if asked and longest and asked > longest:
        yield (
            f"{flags.dialect.title} rejects {names.context}={asked} for a model whose context is "
            f"{longest:,} tokens; use at most {longest}, or set {flags.dialect.longer_context}=1"
        )


def _quantization(checkpoint: Checkpoint, flags: Flags) -> Iterator[str]:
    asked, method = flags.facts.quantization, checkpoint.quant_method
    if asked and method and contradicts(asked, method, flags.dialect.loaders):
        stored = "not quantized" if method == UNQUANTIZED else f"quantized with {method.replace('_', '-')}"
        flag = f"{flags.names.quantization}={asked}"
        yield f"{flags.dialect.title} rejects {flag} for a checkpoint that is {stored}; remove the flag"


def _heads(checkpoint: Checkpoint, flags: Flags) -> Iterator[str]:
    heads, split, flag = checkpoint.attention_heads, flags.facts.parallelism, flags.names.tensor
    if heads and heads % split.tensor:
        yield f"{flags.dialect.title} rejects {flag}={flags.size(flag)} for its {heads} attention heads"
