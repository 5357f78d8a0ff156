"""The arithmetic probe. It runs in a child, so that no CUDA context is left when the engine starts."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from gpuvet.engines.flags import Flags, parallel_gpus
from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.engines.errors import Unsupported
from gpuvet_canary.engines.launch import python_of
from gpuvet_canary.judge.arithmetic import MatrixProduct, judge_products
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.programs import matmul

DEADLINE_SECONDS = 120

_EXIT_SECONDS = 10

Blame = Callable[[int], None]
"""Gets CUDA's number for a GPU that multiplied wrongly."""


@dataclass(frozen=True)
class OwnGpus:
    """The GPUs on which the canary is about to start an engine."""

    spec: PresetSpec
    flags: Flags
    env: Mapping[str, str]
    blame: Blame


def multiply(
    command: Sequence[str],
    env: Mapping[str, str],
    deadline: float = DEADLINE_SECONDS,
    *,
    blame: Blame,
) -> Finding:
    """Judge what `command` prints. Products that came before a crash or the deadline still count."""
    with tempfile.TemporaryFile() as output:
        try:
            child = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        except OSError as error:
            raise Unsupported(f"cannot run {command[0]}: {error.strerror}") from None
        try:
            status = _wait(child, deadline)
        finally:
            child.kill()
            # A process that is stuck in the driver does not end.
            _wait(child, _EXIT_SECONDS)
        output.seek(0)
        lines = output.read().decode(errors="replace").strip().splitlines()
    if status is None:
        trouble = f"torch did not finish in {deadline:g} s"
    else:
        said = lines[-1] if status == 1 and lines else None
        trouble = (said or f"torch ended with status {status}") if status else ""
    products = list(_products(lines))
    for product in products:
        if product.wrong:
            blame(int(product.device.removeprefix("cuda:")))
    return judge_products(products, trouble)


def has_gpu(env: Mapping[str, str]) -> bool:
    """Importing torch to ask would take seconds. /dev/dxg is the GPU under WSL."""
    devices = [*Path("/dev").glob("nvidia[0-9]*"), *Path("/dev").glob("dxg")]
    return bool(devices) and env.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")


def gpus_held(spec: PresetSpec, flags: Flags) -> int:
    """Outside a container more may be visible, and those are someone else's."""
    return max(spec.gpus, parallel_gpus(flags))


def on_the_gpus(gpus: OwnGpus, _attempt: int) -> Finding:
    if not has_gpu(gpus.env):
        raise Unsupported("there is no GPU here")
    python = python_of(gpus.spec.command[0], gpus.env) or sys.executable
    command = [python, matmul.__file__, str(gpus_held(gpus.spec, gpus.flags))]
    return multiply(command, gpus.env, blame=gpus.blame)


def _wait(child: subprocess.Popen[bytes], seconds: float) -> int | None:
    try:
        return child.wait(seconds)
    except subprocess.TimeoutExpired:
        return None


def _products(lines: Sequence[str]) -> Iterator[MatrixProduct]:
    for line in lines:
        # The rest are torch's warnings.
        with suppress(ValidationError):
            yield MatrixProduct.model_validate_json(line)
