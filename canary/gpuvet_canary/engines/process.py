"""One running engine: its process, its log, and the wait until it serves."""

import io
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from contextlib import suppress
from functools import partial
from typing import IO, Self, cast

from gpuvet.base.background import in_background
from gpuvet.base.text import shorten, without_colour
from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.clock import Clock, Phase
from gpuvet_canary.engines.launch import HOST
from gpuvet_canary.engines.log import Log
from gpuvet_canary.programs import supervisor
from gpuvet_canary.safe_log import SafeLog

_POLL_SECONDS = 0.1
_PROGRESS_SECONDS = 10
_LAST_WORDS_SECONDS = 2
_STOP_SECONDS = supervisor.GRACE_SECONDS + 15
_LONGEST_LINE = 1 << 16


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind((HOST, 0))
        return int(listener.getsockname()[1])


class EngineProcess:
    """A context manager. Leaving it ends every process that the engine started."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], log: Log, safe_log: SafeLog) -> None:
        if not shutil.which(command[0], path=env.get("PATH")):
            reason = f"{command[0]} is not on PATH; install {log.title}, or judge a running server with --url"
            raise Undecided(Cause.ENGINE_MISSING, reason)
        self._log = log
        self._safe_log = safe_log
        safe_log.progress(f"starting {shlex.join(map(safe_log.clean, command))}")
        self._supervisor = subprocess.Popen(
            [sys.executable, "-I", "-S", supervisor.__file__, *command],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        self._reader = in_background(partial(self._read_log, cast(IO[bytes], self._supervisor.stdout)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        try:
            self._stop()
        except KeyboardInterrupt:
            # The run is over, and a signal now must neither cost its result nor leave the engine behind.
            self._stop()
        if not any(raised):
            self._check_reader()

    def wait_until_ready(self, is_ready: Callable[[], bool], clock: Clock, *, downloads: bool) -> None:
        reports = 0
        while True:
            phase: Phase = "download" if downloads and self._log.fetching_weights else "load"
            clock.enter(phase)
            self.check_alive("before it was ready", wait=_POLL_SECONDS)
            if is_ready():
                self._log.forget_trouble()
                return
            if clock.is_overdue(phase):
                event = f"{self._log.title} was not ready at the {phase} deadline of {clock.limit(phase):g} s"
                raise self._log.explain(event, Cause.TIMEOUT)
            waited = clock.spent("download") + clock.spent("load")
            if waited // _PROGRESS_SECONDS > reports:
                reports = int(waited // _PROGRESS_SECONDS)
                doing = shorten(self._log.last_line, 100) or f"{self._log.title} has logged nothing yet"
                self._safe_log.progress(f"{phase}ing, {waited:.0f} s: {doing}")

    def check_alive(self, when: str, wait: float = 0) -> None:
        self._check_reader()
        try:
            status = self._supervisor.wait(wait)
        except subprocess.TimeoutExpired:
            return
        futures.wait([self._reader], _LAST_WORDS_SECONDS)
        self._check_reader()
        raise self._log.explain(f"{self._log.title} {_describe_exit(status)} {when}", Cause.ENGINE_DIED)

    def explain(self, error: Undecided) -> Undecided:
        """A request fails a moment before the engine's exit, and its log, say why."""
        if error.cause not in (Cause.UNREACHABLE, Cause.SERVER_ERROR, Cause.ENGINE_DIED):
            return error
        try:
            self.check_alive("during the probes", wait=_LAST_WORDS_SECONDS)
        except Undecided as death:
            return death
        return self._log.explain(str(error), error.cause)

    def _check_reader(self) -> None:
        """With no reader the engine's output is a broken pipe, and what it then does is no evidence."""
        if self._reader.done() and (error := self._reader.exception()):
            reason = f"internal error: the thread that reads the engine's log died of {type(error).__name__}"
            raise Undecided(Cause.INTERNAL_ERROR, f"{reason}: {error}")

    def _read_log(self, pipe: IO[bytes]) -> None:
        with io.TextIOWrapper(pipe, encoding="utf-8", errors="replace") as lines:
            while line := lines.readline(_LONGEST_LINE):
                if line := self._safe_log.clean(without_colour(line).rstrip()):
                    self._log.read(line)
                    self._safe_log.record(f"{self._log.title.lower()} | {line}")

    def _stop(self) -> None:
        if self._supervisor.stdin:
            self._supervisor.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._supervisor.wait(_STOP_SECONDS)
        if self._supervisor.returncode is None or self._supervisor.returncode < 0:
            # The supervisor is stuck or was killed. What it left is most likely still in its process group.
            with suppress(ProcessLookupError):
                os.killpg(self._supervisor.pid, signal.SIGKILL)
        futures.wait([self._reader], _LAST_WORDS_SECONDS)


def _describe_exit(status: int) -> str:
    number = -status if status < 0 else status - 128
    if number == signal.SIGKILL:
        return "was killed (SIGKILL, which is also how the kernel ends a process that is out of memory)"
    if number in set(signal.Signals):
        return f"was killed by {signal.Signals(number).name}"
    return f"exited with status {status}"
