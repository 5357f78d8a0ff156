"""The command line that serves a preset with SGLang as production does, but to this process alone."""

import os
from collections.abc import Callable, Mapping

from gpuvet.base.errors import BadInput
from gpuvet.engines.flags import Flags
from gpuvet.engines.tokenizer import fields_as_flags, is_other_repository, tokenizer_source
from gpuvet.hub.reader import gguf_of, source_on_disk
from gpuvet.models.sources import is_commit
from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.clock import Clock
from gpuvet_canary.engines.launch import HOST, effective_args, without_listener


def prepare(
    spec: PresetSpec, _env: Mapping[str, str], _clock: Clock, _progress: Callable[[str], None]
) -> PresetSpec:
    if gguf_of(source_on_disk(spec.model)) and not os.path.lexists(spec.model):
        raise BadInput(f"SGLang takes GGUF only as a file, not as {spec.model}", fix="give the file's path")
    return spec


def engine_command(spec: PresetSpec, port: int) -> list[str]:
    """`spec` comes from `locate`."""
    flags = Flags(effective_args(spec), spec.engine)
    given = fields_as_flags(spec)
    # SGLang looks for --revision in the tokenizer's repository too, where that commit does not exist.
    is_unusable = is_other_repository(tokenizer_source(spec, flags), spec) and is_commit(spec.revision)
    if spec.revision not in ("", flags.facts.revision) and not is_unusable:
        given[flags.names.revision] = spec.revision
    return [
        *spec.command,
        *(flags.names.model, spec.model),
        *without_listener(spec),
        *(f"{name}={value}" for name, value in given.items()),
        *(f"--host={HOST}", f"--port={port}"),
    ]
