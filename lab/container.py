"""One container's life: start, exit, restart, readiness, and the status that tells of them."""

import signal
import time
from collections.abc import Callable
from pathlib import Path

from lab.api import Object
from lab.environment import Waiting
from lab.node import timestamp
from lab.process import Process, StartError, tail
from lab.readiness import Readiness
from lab.sandbox import Sandbox
from lab.volumes import rewrite

_MESSAGE_BYTES = 4096
_POD_MESSAGE_BYTES = 12288
_FALLBACK_BYTES, _FALLBACK_LINES = 2048, 80
_RETRY_SECONDS = 1
_MAX_BACKOFF_SECONDS = 8


class Container:
    def __init__(
        self, spec: Object, policy: str, sandbox: Sandbox, folder: Path, on_change: Callable[[], None]
    ) -> None:
        folder.mkdir(parents=True)
        self.name: str = spec["name"]
        self.process: Process | None = None
        self.is_sidecar = spec.get("restartPolicy") == "Always"
        self._readiness: Readiness | None = None
        self._spec, self._policy, self._sandbox, self._on_change = spec, policy, sandbox, on_change
        self._folder, self._log, self._message = folder, folder / "log", folder / "termination-log"
        self._log.touch()
        reason = "PodInitializing" if sandbox.pod["spec"].get("initContainers") else "ContainerCreating"
        self._state: Object = {"waiting": {"reason": reason}}
        self._last_state: Object = {}
        self._image_id = self._started_at = ""
        self._mounts: dict[str, str] = {}
        self._log_start = self.starts = 0
        self._next_start = 0.0

    @property
    def running(self) -> bool:
        return "running" in self._state

    @property
    def ready(self) -> bool:
        return bool(self._readiness and self._readiness.ready)

    @property
    def exit_code(self) -> int | None:
        """Set once the container has ended and will not restart."""
        return int(self._state["terminated"]["exitCode"]) if "terminated" in self._state else None

    def logs(self) -> str:
        """Return the output of every run so far."""
        return self._log.read_text(errors="replace")

    def advance(self) -> None:
        """Take the next step towards running."""
        self._notice_exit(may_restart=True)
        if "waiting" in self._state and time.monotonic() >= self._next_start:
            self._start()

    def kill(self) -> None:
        """Return once nothing of it is left."""
        self._stop_probing()
        if self.process:
            self.process.kill()

    def signal(self, number: signal.Signals) -> None:
        if self.process:
            self.process.signal(number)

    def wind_down(self) -> None:
        """Take the next step towards having ended."""
        self._notice_exit(may_restart=False)
        if "waiting" in self._state:
            never_ran = {
                "exitCode": 137,
                "reason": "ContainerStatusUnknown",
                "message": "The container could not be located when the pod was terminated",
            }
            self._state, self._last_state = self._last_state or {"terminated": never_ran}, {}

    def status(self) -> Object:
        return {
            "name": self.name,
            "image": self._spec["image"],
            "imageID": self._image_id,
            "ready": self.ready,
            "started": self.running,
            "restartCount": max(self.starts - 1, 0),
            "state": self._state,
            "lastState": self._last_state,
        }

    def _start(self) -> None:
        try:
            launch = self._sandbox.launch(self._spec, self._folder, self._message)
        except Waiting as waiting:
            self._wait(waiting)
            return
        self.starts += 1
        self._image_id, self._mounts, self._started_at = launch.image_id, launch.mounts, timestamp()
        self._log_start = self._log.stat().st_size
        self._message.write_bytes(b"")
        try:
            self.process = Process(launch.argv, launch.env, launch.cwd, self._log, self._on_change)
        except StartError as error:
            self._end(128, "StartError", str(error), may_restart=True)
            return
        self._state = {"running": {"startedAt": self._started_at}}
        self._readiness = Readiness(self._spec, self._sandbox.ip, self._on_change)
        self._readiness.start()

    def _stop_probing(self) -> None:
        if self._readiness:
            self._readiness.end()
        self._readiness = None

    def _wait(self, waiting: Waiting) -> None:
        reason, message = waiting.reason, str(waiting)
        if reason == "ErrImagePull" and self._state["waiting"]["reason"] in (reason, "ImagePullBackOff"):
            reason, message = "ImagePullBackOff", f'Back-off pulling image "{self._spec["image"]}": {message}'
        self._state = {"waiting": {"reason": reason, "message": message}}
        self._next_start = time.monotonic() + _RETRY_SECONDS

    def _notice_exit(self, may_restart: bool) -> None:
        if self.process and (code := self.process.exit_code) is not None:
            self._end(code, "Error" if code else "Completed", self._termination_message(code), may_restart)

    def _end(self, code: int, reason: str, message: str, may_restart: bool) -> None:
        self.process = None
        self._stop_probing()
        ended = {"exitCode": code, "reason": reason, "startedAt": self._started_at, "finishedAt": timestamp()}
        self._state = {"terminated": ended | ({"message": message} if message else {})}
        if may_restart and (self._policy == "Always" or (self._policy == "OnFailure" and code)):
            backoff = min(2 ** (self.starts - 2), _MAX_BACKOFF_SECONDS)
            waiting = {"reason": "CrashLoopBackOff", "message": f"back-off {backoff}s restarting {self.name}"}
            self._state, self._last_state = {"waiting": waiting}, self._state
            self._next_start = time.monotonic() + backoff

    def _termination_message(self, code: int) -> str:
        spec = self._sandbox.pod["spec"]
        message = self._as_the_pod_sees(self._message.read_bytes() if self._message.exists() else b"")
        if not message and code and self._spec["terminationMessagePolicy"] == "FallbackToLogsOnError":
            output = self._as_the_pod_sees(self._log.read_bytes()[self._log_start :])
            message = tail(output.decode(), _FALLBACK_LINES).encode()[-_FALLBACK_BYTES:]
        # A kubelet keeps the end of the file, then cuts that to the container's share of the pod's limit.
        share = _POD_MESSAGE_BYTES // len(spec["containers"] + spec.get("initContainers", []))
        return message[-_MESSAGE_BYTES:][:share].decode(errors="replace")

    def _as_the_pod_sees(self, output: bytes) -> bytes:
        places = {place: path for path, place in self._mounts.items()}
        return rewrite(output.decode(errors="replace"), places).encode()
