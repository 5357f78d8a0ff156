"""The flags that an engine rejects for a checkpoint, on any hardware."""

import re
from collections.abc import Iterator

from gpuvet.engines.flags import Flags, flags_of
from gpuvet.engines.loaders import UNQUANTIZED, contradicts
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec

_CHANGES_THE_CONTEXT = re.compile(r"rope|position|seq|max.len|\$")
_CHANGES_THE_FORMAT = re.compile(r"quant|compression|\$")
_CHANGES_THE_HEADS = re.compile(r"heads|\$")


def rejections(checkpoint: Checkpoint | None, spec: PresetSpec) -> Iterator[str]:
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
