"""The one comparison of what is served with what a Preset tests, for `gpuvet check` and the controller."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from gpuvet.base.errors import BadInput
from gpuvet.engines.dialect import FlagDialect
from gpuvet.engines.flags import DIALECTS, flags_of
from gpuvet.engines.tokenizer import fields_as_flags
from gpuvet.engines.words import token_count
from gpuvet.models.sources import HubSource, LocalSource, is_commit, parse_source, wanted_revision
from gpuvet.objects.images import is_same_image
from gpuvet.objects.preset import EnvVar, PresetSpec
from gpuvet.objects.volumes import stored_at

_LIBRARY_VARIABLES = ("NCCL_", "CUDA_", "TORCH", "PYTORCH_", "FLASHINFER_", "TRITON_")


@dataclass(frozen=True)
class Difference:
    aspect: Literal["engine", "image", "gpus", "model", "revision", "settings"]
    text: str
    """It names flags and variables without their values, which may be secrets."""
    public: str
    """The same for a report, which holds no model's address either, since that may have credentials."""


def differences(served: PresetSpec, tested: PresetSpec) -> Iterator[Difference]:
    """Of two specs whose overrides have been applied. An image that either leaves out is not compared."""
    if served.engine != tested.engine:
        text = f"it runs {DIALECTS[served.engine].title}, not {DIALECTS[tested.engine].title}"
        yield Difference("engine", text, text)
    if served.image and tested.image and not is_same_image(served.image, tested.image):
        text = f"it runs the image {served.image}, not {tested.image}"
        yield Difference("image", text, f"it runs another image, {served.image}")
    if (ours := _gpus(served)) != (theirs := _gpus(tested)):
        yield Difference("gpus", f"it takes {ours}, not {theirs}", f"it does not hold {theirs}")
    if weights_of(served) != weights_of(tested):
        yield Difference("model", f"it serves {served.model}, not {tested.model}", "it serves another model")
    elif not _is_same_revision(ours := revision_of(served), theirs := revision_of(tested)):
        text = f"it serves the revision {ours}, not {theirs}"
        yield Difference("revision", text, "it serves another revision")
    one, other = _settings(served), _settings(tested)
    names = sorted(name for name in one.keys() | other.keys() if one.get(name) != other.get(name))
    if names and served.engine == tested.engine:
        text = f"it differs in {', '.join(names)}"
        yield Difference("settings", text, text)


def weights_of(spec: PresetSpec) -> str:
    """A name that is the same however the weights are spelt or mounted."""
    with suppress(BadInput):
        match parse_source(spec.model):
            case HubSource() as source:
                return str(source).lower()
            case LocalSource(path):
                return stored_at(path, spec.pod.volumes, spec.pod.volume_mounts) or path.rstrip("/")
    return spec.model.rstrip("/")


def revision_of(spec: PresetSpec) -> str:
    """Empty for weights that are not on the Hub."""
    with suppress(BadInput):
        if isinstance(source := parse_source(spec.model), HubSource):
            return wanted_revision(source, spec) or "main"
    return ""


def _is_same_revision(one: str, other: str) -> bool:
    short, long = sorted((one, other), key=len)
    return not short or short == long or (is_commit(short) and long.startswith(short))


def _gpus(spec: PresetSpec) -> str:
    return f"{spec.gpus} {spec.device_class_name or spec.resource_name}"


def _settings(spec: PresetSpec) -> dict[str, object]:
    """Its flags and variables, each in one spelling, and without those that only repeat a default."""
    fields = [f"{flag}={value}" for flag, value in fields_as_flags(spec).items()]
    flags = flags_of(spec.model_copy(update={"args": (*spec.args, *fields)}))
    dialect, names = flags.dialect, flags.names
    literal = {variable.name: variable.value for variable in spec.env if variable.value is not None}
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
    changed: dict[str, object] = {name: one for name, one in given.items() if one != defaults.get(name)}
    return changed | _variables(spec.env, dialect)


def _variables(env: Sequence[EnvVar], dialect: FlagDialect) -> dict[str, object]:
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
