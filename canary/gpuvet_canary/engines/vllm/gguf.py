"""Getting a GGUF model ready, so that the engine is given one exact file and has nothing to choose.

The Hub is asked from a process of its own, since huggingface_hub reads the Preset's environment only when
it is imported, and a download on a thread could not be ended at its deadline.
"""

import json
import shutil
import struct
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from gpuvet.base.schema import Json
from gpuvet.engines.flags import Flags
from gpuvet.hub.reader import gguf_of, source_on_disk
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.clock import Clock
from gpuvet_canary.engines import launch
from gpuvet_canary.programs import gguf_rows

_POLL_SECONDS = 0.1
_PROGRESS_SECONDS = 30
_LOOKUP_SECONDS = 60
_FETCH = """
import sys
sys.path[:] = sys.argv[1:]
from gpuvet_canary.engines.vllm.gguf_download import main
main()
"""
_SAYS_LLAMA = b"general.architecture" + struct.pack("<IQ", 8, 5) + b"llama"
"""A key of the header, the code for a string, and that string's length."""
_HEADER_BYTES = 4096


def prepare(
    spec: PresetSpec, env: Mapping[str, str], clock: Clock, progress: Callable[[str], None]
) -> PresetSpec:
    """`spec` comes from `launch.locate`, and is returned as it is unless its model is GGUF."""
    if gguf_of(source_on_disk(spec.model)) is None:
        return spec
    support, no_plugin = _support(spec, env)
    flags = Flags(launch.effective_args(spec))
    request = {
        "spec": spec.model_dump(mode="json", include={"model", "revision", "tokenizer", "hf_config_path"})
        | {"args": launch.effective_args(spec)},
        # A mistake in the Preset is reported first, since it holds for every image.
        "download": no_plugin is None,
    }
    clock.enter("download")
    progress(f"resolving the GGUF files of {spec.model}")
    try:
        changes = _fetch_or_use_cache(request, env, clock, progress)
    except Undecided as error:
        raise (no_plugin if no_plugin and error.cause != Cause.BAD_INPUT else error) from None
    finally:
        clock.enter(None)
    if no_plugin:
        raise no_plugin
    if support == "permuted" and _is_llama(Path(changes["model"])):
        raise Undecided(
            Cause.ENGINE_MISSING,
            f"vllm-gguf-plugin serves Llama-architecture files such as {spec.model} wrongly on every GPU",
            fix=f"use an image built from Dockerfile.cuda, whose plugin {gguf_rows.NAME} corrects that",
        )
    name = () if "--served-model-name" in flags else (f"--served-model-name={spec.model}",)
    # The path holds the commit, and vLLM would look for a revision in the other repositories.
    return spec.model_copy(update=changes | {"revision": "", "args": (*spec.args, *name)})


def _fetch_or_use_cache(
    request: Json, env: Mapping[str, str], clock: Clock, progress: Callable[[str], None]
) -> Json:
    try:
        return _fetch(request, env, clock, progress)
    except Undecided as error:
        if error.cause == Cause.DOWNLOAD_FAILED:
            with suppress(Undecided):
                return _fetch(request, {**env, "HF_HUB_OFFLINE": "1"}, clock, progress)
        raise


def _fetch(request: Json, env: Mapping[str, str], clock: Clock, progress: Callable[[str], None]) -> Json:
    command, pipe = [sys.executable, "-c", _FETCH, *sys.path], subprocess.PIPE
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as worker:
        try:
            answer = _converse(worker, request, clock, progress)
        finally:
            worker.kill()
    if "cause" in answer:
        raise Undecided(Cause(answer["cause"]), answer["reason"])
    return answer


def _converse(
    worker: "subprocess.Popen[bytes]", request: Json, clock: Clock, progress: Callable[[str], None]
) -> Json:
    assert worker.stdin
    assert worker.stdout
    with suppress(BrokenPipeError):
        worker.stdin.write(json.dumps(request).encode() + b"\n")
        worker.stdin.flush()
    reports = 0
    while worker.poll() is None:
        if clock.is_overdue("download"):
            reason = (
                f"the GGUF files were not fetched by the download deadline of {clock.limit('download'):g} s"
            )
            raise Undecided(Cause.TIMEOUT, reason)
        if clock.spent("download") // _PROGRESS_SECONDS > reports:
            reports += 1
            progress(f"downloading, {clock.spent('download'):.0f} s")
        with suppress(subprocess.TimeoutExpired):
            worker.wait(_POLL_SECONDS)
    if worker.returncode:
        raise Undecided(
            Cause.DOWNLOAD_FAILED, f"fetching the GGUF files ended with status {worker.returncode}"
        )
    return dict(json.loads(worker.stdout.read().splitlines()[-1]))


def _is_llama(file: Path) -> bool:
    with file.open("rb") as opened:
        return _SAYS_LLAMA in opened.read(_HEADER_BYTES)


def _support(spec: PresetSpec, env: Mapping[str, str]) -> tuple[str, Undecided | None]:
    """What `gguf_rows` says of the engine's Python, and why that can read no GGUF file at all."""
    program = shutil.which(spec.command[0], path=env.get("PATH"))
    if program is None:
        reason = f"{spec.command[0]} is not on PATH; install vLLM and vllm-gguf-plugin"
        return "none", Undecided(Cause.ENGINE_MISSING, reason)
    # Behind a shell script, it is taken to be the one on PATH.
    python = launch.python_of(program, env) or launch.python_of("python3", env) or sys.executable
    try:
        command = [python, gguf_rows.__file__]
        said = subprocess.check_output(command, env=env, stderr=subprocess.DEVNULL, timeout=_LOOKUP_SECONDS)
    except (OSError, subprocess.SubprocessError):
        # The engine may still have it, and says so itself if it has not.
        return "", None
    support = said.decode(errors="replace").strip().rpartition("\n")[2]
    loaded = env.get("VLLM_PLUGINS", f"gguf,{gguf_rows.NAME}").split(",")
    if support == "none":
        reason = f"{spec.model} is GGUF, and {python} has no vllm-gguf-plugin"
        way_out = "use an image built from Dockerfile.cuda, or install the plugin beside vLLM"
        return support, Undecided(Cause.ENGINE_MISSING, reason, fix=way_out)
    if support != "built-in" and "gguf" not in loaded:
        reason = "VLLM_PLUGINS turns vllm-gguf-plugin off"
        return support, Undecided(Cause.ENGINE_MISSING, reason, fix=f"add gguf and {gguf_rows.NAME} to it")
    return "permuted" if support == "mended" and gguf_rows.NAME not in loaded else support, None
