"""One pod's life, on a thread of its own: containers in order, status reports, and termination."""

import shutil
import signal
import threading
import time

import requests

from lab.api import ApiError, Object
from lab.container import Container
from lab.node import OutOfDevices, timestamp
from lab.sandbox import Sandbox

_TICK_SECONDS = 0.25


class PodRunner(threading.Thread):
    def __init__(self, sandbox: Sandbox) -> None:
        meta, spec = sandbox.pod["metadata"], sandbox.pod["spec"]
        super().__init__(name=f"{meta['namespace']}/{meta['name']}", daemon=True)
        self.sandbox = sandbox
        self.crash: Exception | None = None
        self._wake = threading.Event()
        self._abandoned = False
        self._born, self._start_time = time.monotonic(), timestamp()
        self._stopping_since: float | None = None
        self._failure: dict[str, str] = {}
        self._transitions: dict[str, tuple[bool, str]] = {}
        self._reported: Object = {}

        policy = spec["restartPolicy"]
        init_policy = "Never" if policy == "Never" else "OnFailure"
        self.init = [self._container(each, init_policy) for each in spec.get("initContainers", [])]
        self.main = [self._container(each, policy) for each in spec["containers"]]
        self.containers = self.init + self.main
        self._sidecars = [each for each in self.init if each.is_sidecar]

    def update(self, pod: Object) -> None:
        self.sandbox.pod = pod
        self._wake.set()

    def abandon(self) -> None:
        """Kill the pod's processes and report nothing more, because the pod or its node is gone."""
        self._abandoned = True
        self._wake.set()

    def run(self) -> None:
        try:
            self._admit()
            while not self._abandoned:
                self._wake.clear()
                try:
                    settled = self._sync()
                except (ApiError, requests.RequestException):
                    # The API server is away, or the pod is gone and the watch is about to say so.
                    settled = False
                if not self._abandoned:
                    self._wake.wait(None if settled else _TICK_SECONDS)
        except Exception as error:
            self.crash = error
        finally:
            for container in self.containers:
                container.kill()
            self._release_gpus()
            shutil.rmtree(self.sandbox.folder / "volumes", ignore_errors=True)

    def _container(self, spec: Object, policy: str) -> Container:
        everyone = self.sandbox.pod["spec"].get("initContainers", []) + self.sandbox.pod["spec"]["containers"]
        folder = self.sandbox.folder / str(everyone.index(spec))
        return Container(spec, spec.get("restartPolicy", policy), self.sandbox, folder, self._wake.set)

    def _admit(self) -> None:
        try:
            self.sandbox.allocate_gpus()
        except OutOfDevices as error:
            self._failure = {"reason": "UnexpectedAdmissionError", "message": f"Pod was rejected: {error}"}

    def _sync(self) -> bool:
        """Return whether only a change to the pod can give it more to do."""
        meta = self.sandbox.pod["metadata"]
        deleted = "deletionTimestamp" in meta
        if not self._finished():
            self._check_deadline()
            if deleted or self._failure or (self._sidecars and self._work_is_over()):
                self._wind_down()
            else:
                self._advance()
        finished = self._finished()
        if finished:
            # Before the report, since the scheduler gives the GPUs away as soon as it reads it.
            self._release_gpus()
        self._report()
        if finished and deleted and meta.get("deletionGracePeriodSeconds") != 0:
            self.sandbox.api.delete("pods", meta["name"], meta["namespace"], grace=0, uid=meta["uid"])
        return finished

    def _advance(self) -> None:
        self.sandbox.refresh_volumes()
        for container in self.init:
            container.advance()
            if not _lets_the_next_start(container):
                return
        for container in self.main:
            container.advance()

    def _check_deadline(self) -> None:
        deadline = self.sandbox.pod["spec"].get("activeDeadlineSeconds")
        if deadline and not self._failure and time.monotonic() - self._born >= deadline:
            message = "Pod was active on the node longer than the specified deadline"
            self._failure = {"reason": "DeadlineExceeded", "message": message}

    def _wind_down(self) -> None:
        pod = self.sandbox.pod
        grace = pod["metadata"].get(
            "deletionGracePeriodSeconds", pod["spec"]["terminationGracePeriodSeconds"]
        )
        if self._stopping_since is None:
            self._stopping_since = time.monotonic()
            for container in self.containers:
                container.signal(signal.SIGTERM)
        for container in self.containers:
            if time.monotonic() - self._stopping_since >= grace:
                container.signal(signal.SIGKILL)
            container.wind_down()

    def _release_gpus(self) -> None:
        self.sandbox.node.release(self.sandbox.pod["metadata"]["uid"])

    def _finished(self) -> bool:
        return self._phase() in ("Succeeded", "Failed")

    def _init_failed(self) -> bool:
        return any(each.exit_code for each in self.init if not each.is_sidecar)

    def _work_is_over(self) -> bool:
        return self._init_failed() or all(each.exit_code is not None for each in self.main)

    def _phase(self) -> str:
        if self._work_is_over() and not any(container.running for container in self.containers):
            failed = self._init_failed() or self._failure or any(each.exit_code for each in self.main)
            return "Failed" if failed else "Succeeded"
        return "Running" if all(container.starts for container in self.main) else "Pending"

    def _report(self) -> None:
        ready = all(container.ready for container in self._sidecars + self.main)
        conditions = {
            "Initialized": all(map(_lets_the_next_start, self.init)),
            "ContainersReady": ready,
            "Ready": ready,
        }
        status = {
            "phase": self._phase(),
            "conditions": [self._condition(kind, holds) for kind, holds in conditions.items()],
            "startTime": self._start_time,
            "hostIP": "127.0.0.1",
            "podIP": self.sandbox.reported_ip,
            "podIPs": [{"ip": self.sandbox.reported_ip}],
            "initContainerStatuses": [
                each.status() | {"ready": each.ready if each.is_sidecar else each.exit_code == 0}
                for each in self.init
            ],
            "containerStatuses": [each.status() for each in self.main],
            **(self._failure if self._finished() else {}),
        }
        if status != self._reported:
            meta = self.sandbox.pod["metadata"]
            # A strategic patch keeps others' conditions, and the uid spares a new pod of the same name.
            patch = {"metadata": {"uid": meta["uid"]}, "status": status}
            self.sandbox.api.patch("pods", meta["name"], patch, meta["namespace"], "status", strategic=True)
            self._reported = status

    def _condition(self, kind: str, holds: bool) -> Object:
        if kind not in self._transitions or self._transitions[kind][0] != holds:
            self._transitions[kind] = holds, timestamp()
        return {"type": kind, "status": str(holds), "lastTransitionTime": self._transitions[kind][1]}


def _lets_the_next_start(container: Container) -> bool:
    return bool(container.starts) if container.is_sidecar else container.exit_code == 0
