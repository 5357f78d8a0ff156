"""The flags and variables that make two servers compute differently."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

from gpuvet.engines.facts import Dialect
from gpuvet.engines.flags import Flags, flags_of
from gpuvet.engines.tokenizer import fields_as_flags
from gpuvet.engines.words import token_count
from gpuvet.objects.preset import EnvVar, PresetSpec

_LIBRARY_VARIABLES = ("NCCL_", "CUDA_", "TORCH", "PYTORCH_", "FLASHINFER_", "TRITON_")


def settings_of(spec: PresetSpec) -> dict[str, object]:
    """Of a Preset whose override has been applied."""
    fields = [f"{flag}={value}" for flag, value in fields_as_flags(spec).items()]
    flags = flags_of(spec.model_copy(update={"args": (*spec.args, *fields)}))
    return settings_in(flags, spec.env)


def settings_in(flags: Flags, env: Sequence[EnvVar]) -> dict[str, object]:
    """Each in one spelling, and without those that only repeat a default."""
    dialect, names = flags.dialect, flags.names
    literal = {variable.name: variable.value for variable in env if variable.value is not None}
    defaults = dict.fromkeys(names.sizes.values(), (1,)) | {
        names.dtype: ("auto",),
        names.cache_dtype: ("auto",),
    }
    given = {
        name: tuple(_meaning(value, literal) for value in values)
        for name, values in flags.as_dict().items()
        # The share of memory sizes the cache, and changes no arithmetic.
        if not dialect.incidental(name) and name != names.memory_share
    }
    return {name: one for name, one in given.items() if one != defaults.get(name)} | _variables(env, dialect)


def differing(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    """Only the names, since a value may be a secret."""
    return sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))


def _variables(env: Sequence[EnvVar], dialect: Dialect) -> dict[str, object]:
    read = (*dialect.variables, *_LIBRARY_VARIABLES)
    return {
        one.name: one.value_from or one.value or ""
        for one in env
        if one.name.startswith(read) and not dialect.incidental(one.name)
    }


def _meaning(value: str, variables: Mapping[str, str]) -> object:
    if reference := re.fullmatch(r"\$\(([\w.-]+)\)", value):
        value = variables.get(reference[1], value)
    with suppress(ValueError, RecursionError):
        return token_count(value) or json.loads(value, parse_constant=str)
    return value
