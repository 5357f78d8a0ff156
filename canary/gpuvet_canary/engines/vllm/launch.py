"""The command line and environment that serve a preset as production does, but to this process alone."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpuvet.engines.flags import Flags, flags_of
from gpuvet.engines.tokenizer import config_source, fields_as_flags, is_other_repository, tokenizer_revision
from gpuvet.engines.vllm import uses_ray
from gpuvet.models.sources import is_commit
from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.engines.launch import HOST, effective_args, environment, without_listener

_COMPATIBILITY = "/usr/local/cuda/compat"


def engine_command(spec: PresetSpec, port: int) -> list[str]:
    """`spec` comes from `locate`."""
    flags = flags_of(spec)
    as_flag = any(re.match(r"vllm\.entrypoints\.(?!cli\b)", word) for word in spec.command)
    command = [*spec.command, *(("--model", spec.model) if as_flag else (spec.model,))]
    command += without_listener(spec)
    command += [f"{name}={value}" for name, value in _source_flags(spec)]
    if "--config" in flags:
        # An empty value overrides what the file says.
        command += ["--uds=", "--ssl-keyfile=", "--ssl-certfile="]
    return [*command, f"--host={HOST}", f"--port={port}"]


def engine_environment(spec: PresetSpec, inherited: Mapping[str, str]) -> dict[str, str]:
    env = {"VLLM_NO_USAGE_STATS": "1"} | environment(spec, inherited)
    if uses_ray(Flags(effective_args(spec))) and env.get("VLLM_HOST_IP") == HOST:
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
