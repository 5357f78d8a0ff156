"""`gpuvet reference`: compute a fingerprint with torch on the CPU."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.base.schema import Json
from gpuvet.base.text import shorten
from gpuvet.engines.flags import Flags
from gpuvet.engines.redact import Redactor
from gpuvet.engines.tokenizer import config_source, tokenizer_revision, tokenizer_source
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.judge.fingerprint import judge_new_readings
from gpuvet_canary.judge.fixed_text import CHAT_REQUEST, FIXED_TEXT, judge_fixed_text
from gpuvet_canary.judge.readings import CUTS
from gpuvet_canary.judge.reference import changing_flags, check_writable, new_reference, write_reference
from gpuvet_cli.options import PresetFile, named_spec
from gpuvet_cli.output import Format, OutputOption, print_json, progress, say, undecided_as

_HAS_TORCH = (
    "import importlib.util as u; raise SystemExit(not all(map(u.find_spec, ['torch', 'transformers'])))"
)
_WAY_OUT = "use `gpuvet canary --save-reference` on a node that you trust"


class Precision(StrEnum):
    FLOAT32 = "float32"
    BFLOAT16 = "bfloat16"


def reference(
    save_reference: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the reference.")],
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A Hub id or a folder.")] = None,
    file: PresetFile = None,
    dtype: Annotated[Precision, typer.Option(help="bfloat16 takes half the memory.")] = Precision.FLOAT32,
    output: OutputOption = Format.TEXT,
) -> None:
    """Compute a model's fingerprint with torch on the CPU, independent of vLLM and of any GPU."""
    from gpuvet.hub import read_checkpoint
    from gpuvet_canary.engines.vllm import launch

    name, spec = named_spec(model, file)
    check_writable(save_reference)
    env = launch.engine_environment(spec, os.environ)
    args = launch.effective_args(spec)
    flags = Flags(args)
    with undecided_as(output, {"saved": None}):
        checkpoint = read_checkpoint(spec, env.get("HF_TOKEN"))
        _check_reproducible(name, checkpoint, flags)
        spec = launch.locate(spec)
        python = _python_with_torch(env)
        progress(f"scoring the fixed text with {python}")
        scores = _score(python, _request(spec, checkpoint, flags, dtype), env)
        if "error" in scores:
            problem = shorten(Redactor(env, args).redact(scores["error"]), 500)
            raise CouldNotTell(f"transformers could not run {name}: {problem}")
        finding = judge_fixed_text(scores["logprobs"])
        if finding.figure and finding.outcome == "fail" and scores.get("inChat"):
            finding = judge_fixed_text(scores["inChat"])
        if finding.outcome != "pass":
            raise CouldNotTell(
                f"under transformers, {name} {finding.detail}", fix=f"check its files, or {_WAY_OUT}"
            )
    made = new_reference(
        str(Path(spec.model).absolute()) if os.path.lexists(spec.model) else spec.model,
        checkpoint,
        scores["tokens"],
        scores["logprobs"],
        readings=scores["readings"],
        served_name=flags.value("--served-model-name") or spec.model,
        made_with=scores["madeWith"],
    )
    if made.halves is None:
        progress(judge_new_readings(scores["readings"], scores["logprobs"]).detail)
    write_reference(save_reference, made)
    if output is Format.JSON:
        print_json({"saved": str(save_reference), "reason": f"{name} {finding.detail}"})
    else:
        say(f"{name} {finding.detail}; saved {save_reference}")


def _check_reproducible(name: str, checkpoint: Checkpoint, flags: Flags) -> None:
    """A reference for another model than the one that vLLM serves would fail every healthy node."""
    if "gguf" in checkpoint.formats:
        raise BadInput(f"{name} has GGUF weights, which `gpuvet reference` does not read", fix=_WAY_OUT)
    if flag := next(iter(changing_flags(flags, checkpoint)), None):
        raise BadInput(f"{flag} changes {name} in a way that only vLLM can reproduce", fix=_WAY_OUT)


def _request(spec: PresetSpec, checkpoint: Checkpoint, flags: Flags, dtype: Precision) -> Json:
    def source(name: str | None, revision: str | None = None) -> Json:
        is_own = not name or name == spec.model
        return {
            "pretrained_model_name_or_path": name or spec.model,
            "revision": revision or (is_own and (checkpoint.commit or spec.revision)) or "main",
            "trust_remote_code": "--trust-remote-code" in flags,
        }

    return {
        "text": FIXED_TEXT,
        "cuts": CUTS,
        "request": CHAT_REQUEST,
        "dtype": dtype,
        "model": source(spec.model),
        "config": source(config_source(spec, flags, gguf=False)),
        "tokenizer": source(tokenizer_source(spec, flags), tokenizer_revision(spec, flags)),
    }


def _python_with_torch(env: dict[str, str]) -> str:
    for python in _pythons(env):
        found = shutil.which(python, path=env.get("PATH"))
        if found and subprocess.run([found, "-c", _HAS_TORCH], env=_isolated(env)).returncode == 0:
            return found
    raise CouldNotTell(
        "a reference needs torch and transformers",
        fix="install the canary extra (pip install 'gpuvet[canary]'), "
        "or put a `vllm` on PATH whose Python has them",
    )


def _pythons(env: dict[str, str]) -> Iterator[str]:
    """This one, the one that the `vllm` on PATH names, and the one beside it."""
    from gpuvet_canary.engines.interpreter import python_of

    yield sys.executable
    if vllm := shutil.which("vllm", path=env.get("PATH")):
        if named := python_of(vllm, env):
            yield named
        yield str(Path(vllm).resolve().with_name("python"))


def _score(python: str, request: Json, env: dict[str, str]) -> Json:
    from gpuvet_canary.programs import cpu_reference

    with tempfile.TemporaryDirectory(prefix="gpuvet-") as scratch:
        result = Path(scratch, "result.json")
        ended = subprocess.run(
            [python, cpu_reference.__file__, result],
            input=json.dumps(request).encode(),
            capture_output=True,
            env=_isolated(env),
        )
        if result.exists():
            return dict(json.loads(result.read_text()))
    if ended.returncode < 0:
        return {"error": f"signal {-ended.returncode} ended it; if memory ran out, try --dtype bfloat16"}
    return {"error": ended.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it gave no result"}


def _isolated(env: dict[str, str]) -> dict[str, str]:
    """With no GPU in sight, and with no module taken from the working folder or from beside the program."""
    return env | {"CUDA_VISIBLE_DEVICES": "", "PYTHONSAFEPATH": "1"}
