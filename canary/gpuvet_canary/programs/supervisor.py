"""Runs the engine, and ends its whole process tree when the engine exits or the canary lets go.

It is a process of its own because the canary can do nothing after kill -9. The canary holds the other
end of standard input, which the kernel closes however the canary ends. As a subreaper, the supervisor
inherits the workers that the engine orphans, even those that started a session of their own.

Run as a script with the engine's command as its arguments. It exits with the engine's status, or 128
plus the signal that killed it.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

GRACE_SECONDS = 5

_POLL_SECONDS = 0.05
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_CANNOT_RUN = 126


def main(command: list[str]) -> int:
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        # Whoever signals everything means the engine and the canary; the supervisor has to outlast both.
        signal.signal(number, lambda *_: None)
    try:
        engine = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            preexec_fn=lambda: libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0),
        )
    except OSError as error:
        print(f"{type(error).__name__}: {error}", flush=True)
        return _CANNOT_RUN

    while engine.poll() is None and not select.select([sys.stdin], [], [], _POLL_SECONDS)[0]:
        pass
    engine.terminate()
    with suppress(subprocess.TimeoutExpired):
        engine.wait(GRACE_SECONDS)
    engine.kill()
    status = engine.wait()
    _kill_orphans()
    return status if status >= 0 else 128 - status


def _kill_orphans() -> None:
    """Each child that dies hands its own children to the supervisor, until there are none."""
    while True:
        for pid in _children():
            with suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        time.sleep(_POLL_SECONDS)


def _children() -> list[int]:
    children = []
    for process in Path("/proc").iterdir():
        if process.name.isdigit():
            with suppress(OSError, IndexError):
                parent = (process / "stat").read_bytes().rpartition(b")")[2].split()[1]
                if int(parent) == os.getpid():
                    children.append(int(process.name))
    return children


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
