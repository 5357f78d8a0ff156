"""Reading the GPUs in a short-lived child process.

An NVML call can hang for good, and a process that keeps NVML open blocks a driver upgrade. So the
long-lived agent never loads it.
"""

import contextlib
import subprocess
import sys

from pydantic import ValidationError

from gpuvet.base.text import shorten
from gpuvet.gpus.reading import Reading
from gpuvet.records.causes import Cause


class Prober:
    """Starts no new child while an earlier one is stuck in the driver, where even SIGKILL waits."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._child: subprocess.Popen[bytes] | None = None

    def read(self) -> Reading:
        hung = Reading(
            error=f"NVML gave no answer in {self._timeout:g} s: a GPU or its driver hangs",
            cause=Cause.NVML_HANGS,
        )
        if self._child and self._child.poll() is None:
            return hung
        command = [sys.executable, "-P", "-m", "gpuvet_agent.nvml"]
        pipe = subprocess.PIPE
        child = self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
        try:
            output, errors = child.communicate(timeout=self._timeout)
        except subprocess.TimeoutExpired:
            return hung
        finally:
            child.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.communicate(timeout=1)
        try:
            return Reading.model_validate_json(output)
        except ValidationError:
            last_line = (
                errors.decode(errors="replace").strip().rpartition("\n")[2] or "its answer is malformed"
            )
            return Reading(
                error=f"the NVML reader failed (exit {child.returncode}): {shorten(last_line, 200)}",
                cause=Cause.NVML_READER_FAILED,
            )


def read_gpus(timeout: float) -> Reading:
    """One reading of this machine. Every failure is reported in it, and none is raised."""
    return Prober(timeout).read()
