"""What starting any engine takes: where its model is, its Python, and the flags and variables it obeys."""

import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from gpuvet.base.errors import BadInput
from gpuvet.engines.dialect import ADDRESS
from gpuvet.engines.flags import DIALECTS, flags_of, without
from gpuvet.hub.reader import gguf_of, local_path, source_on_disk
from gpuvet.models.sources import HubSource, LocalSource, wanted_revision
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.causes import Cause, Undecided

HOST = "127.0.0.1"

_DEFAULT_ENV = {"DO_NOT_TRACK": "1", "PYTHONUNBUFFERED": "1"}


def locate(spec: PresetSpec) -> PresetSpec:
    """The spec with its model as an engine takes it: a path that exists or a Hub id, with any `:QUANT`."""
    if os.path.lexists(spec.model):
        return spec
    source = source_on_disk(spec.model)
    if isinstance(source, HubSource):
        return spec.model_copy(update={"model": str(source), "revision": wanted_revision(source, spec) or ""})
    if not isinstance(source, LocalSource):
        raise BadInput(f"only a canary Job can mount {spec.model}", fix="here, give a folder or a Hub id")
    path = os.path.expanduser(source.path)  # noqa: PTH111 (never raises)
    place = (gguf_of(source) or (source,))[0]
    if isinstance(place, LocalSource) and not os.path.lexists(local_path(place)):
        raise Undecided(
            Cause.MODEL_NOT_FOUND, f"the model {source.path} does not exist", fix="check the path"
        )
    return spec.model_copy(update={"model": path})


def environment(spec: PresetSpec, inherited: Mapping[str, str]) -> dict[str, str]:
    literal = {variable.name: variable.value or "" for variable in spec.env if variable.value_from is None}
    return {**_DEFAULT_ENV, **inherited, **literal}


def effective_args(spec: PresetSpec) -> list[str]:
    """Every flag that the engine will obey, with those of its --config file first, since they yield."""
    args = [*spec.command, *spec.args]
    path = flags_of(spec).facts.settings_file
    return [*(_config_args(Path(path)) if path else ()), *args]


def without_listener(spec: PresetSpec) -> list[str]:
    """Drop what says where and how to listen, which no answer depends on, and a second name for the model."""
    unwanted, tls = (*ADDRESS, "--uds", DIALECTS[spec.engine].names.model), ("--ssl-", "--enable-ssl-")
    return without(spec.args, spec.engine, lambda name: name in unwanted or name.startswith(tls))


def _config_args(path: Path) -> Iterator[str]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError):
        # The engine reads the file too, and says what is wrong with it.
        return
    for name, value in settings.items() if isinstance(settings, dict) else ():
        if value is not False:
            yield f"--{name}"
            yield from map(str, value if isinstance(value, list) else [value])


def python_of(command: str, env: Mapping[str, str]) -> str | None:
    """The Python that has the engine's torch and plugins. None where `command` is missing or names none."""
    program = shutil.which(command, path=env.get("PATH"))
    if program is None or Path(program).name.startswith("python"):
        return program
    try:
        with Path(program).open("rb") as script:
            # Where a path is too long for `#!`, pip puts it on the second line.
            start = (script.readline(1024) + script.readline(1024)).decode(errors="replace")
    except OSError:
        return None
    words = [word.strip("'\"") for word in start[2:].split()] if start.startswith("#!") else []
    pythons = (shutil.which(w, path=env.get("PATH")) for w in words if Path(w).name.startswith("python"))
    return next(filter(None, pythons), None)
