"""The command line and environment that serve a preset as production does, but to this process alone."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import yaml

from gpuvet.base.errors import BadInput
from gpuvet.engines.flags import Flags, flag_name, flags_of
from gpuvet.engines.tokenizer import config_source, fields_as_flags, is_other_repository, tokenizer_revision
from gpuvet.hub.reader import gguf_of, local_path, source_on_disk
from gpuvet.models.sources import HubSource, LocalSource, is_commit, wanted_revision
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.causes import Cause, Undecided

HOST = "127.0.0.1"

_COMPATIBILITY = "/usr/local/cuda/compat"
_DEFAULT_ENV = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "PYTHONUNBUFFERED": "1"}


def locate(spec: PresetSpec) -> PresetSpec:
    """The spec with its model spelled as vLLM takes it: a path that exists or a Hub id, with any `:QUANT`."""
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


def engine_command(spec: PresetSpec, port: int) -> list[str]:
    """`spec` comes from `locate`."""
    flags = flags_of(spec)
    as_flag = any(re.match(r"vllm\.entrypoints\.(?!cli\b)", word) for word in spec.command)
    command = [*spec.command, *(("--model", spec.model) if as_flag else (spec.model,))]
    command += _without_listener(spec.args)
    command += [f"{name}={value}" for name, value in _source_flags(spec)]
    if "--config" in flags:
        # An empty value overrides what the file says.
        command += ["--uds=", "--ssl-keyfile=", "--ssl-certfile="]
    return [*command, f"--host={HOST}", f"--port={port}"]


def engine_environment(spec: PresetSpec, inherited: Mapping[str, str]) -> dict[str, str]:
    literal = {variable.name: variable.value or "" for variable in spec.env if variable.value_from is None}
    env = {**_DEFAULT_ENV, **inherited, **literal}
    flags = Flags(effective_args(spec))
    uses_ray = "ray" in map(flags.value, ("--distributed-executor-backend", "--data-parallel-backend"))
    if uses_ray and env.get("VLLM_HOST_IP") == HOST:
        # Ray knows the machine by its real address, and vLLM would wait for ever for a node at this one.
        del env["VLLM_HOST_IP"]
    return env | _cuda_compatibility(env)


def _cuda_compatibility(env: Mapping[str, str]) -> dict[str, str]:
    """vLLM does this as it is imported. The arithmetic imports only torch, and needs the same libraries."""
    if env.get("VLLM_ENABLE_CUDA_COMPATIBILITY", "").strip().lower() not in ("1", "true"):
        return {}
    conda = env.get("CONDA_PREFIX")
    places = (env.get("VLLM_CUDA_COMPATIBILITY_PATH"), conda and f"{conda}/cuda-compat", _COMPATIBILITY)
    found = next((place for place in places if place and Path(place).is_dir()), None)
    return {"LD_LIBRARY_PATH": ":".join(filter(None, (found, env.get("LD_LIBRARY_PATH"))))} if found else {}


def effective_args(spec: PresetSpec) -> list[str]:
    """Every flag that the engine will obey, with those of its --config file first, since they yield."""
    args = [*spec.command, *spec.args]
    path = Flags(args).value("--config")
    return [*(_config_args(Path(path)) if path else ()), *args]


def _source_flags(spec: PresetSpec) -> Iterator[tuple[str, str]]:
    flags = Flags(effective_args(spec))
    config = config_source(spec, flags, gguf="gguf" in spec.model.lower())
    # vLLM looks for --revision in these repositories too, and only the tokenizer can be given its own.
    is_unusable = is_other_repository(config, spec) and is_commit(spec.revision)
    if spec.revision not in ("", flags.value("--revision")) and not is_unusable:
        yield "--revision", spec.revision
        if "--tokenizer-revision" not in flags and (revision := tokenizer_revision(spec, flags)):
            yield "--tokenizer-revision", revision
    yield from fields_as_flags(spec).items()


def _without_listener(args: Sequence[str]) -> Iterator[str]:
    """Drop what says where and how to listen, which no answer depends on, and a second name for the model."""
    dropping = False
    for arg in args:
        if name := flag_name(arg):
            dropping = name in ("--host", "--port", "--uds", "--model") or name.startswith(
                ("--ssl-", "--enable-ssl-")
            )
        if not dropping:
            yield arg


def _config_args(path: Path) -> Iterator[str]:
    try:
        settings = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError):
        # vLLM reads the file too, and says what is wrong with it.
        return
    for name, value in settings.items() if isinstance(settings, dict) else ():
        if value is not False:
            yield f"--{name}"
            yield from map(str, value if isinstance(value, list) else [value])
