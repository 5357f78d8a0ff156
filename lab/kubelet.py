"""The stand-in kubelet: one watch on pods, and a runner for each pod bound to a simulated node."""

import ipaddress
import random
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from lab.api import Api, ApiError, Object
from lab.images import Registry
from lab.names import Names
from lab.node import Node
from lab.pod import PodRunner
from lab.sandbox import Sandbox
from lab.volumes import Claims

_RECONNECT_SECONDS = 0.2
_NOT_READY = "node.kubernetes.io/not-ready"
_CLOSED = 1 << 15
_TEST_NET = ipaddress.IPv4Address("192.0.2.1")


class Kubelet:
    def __init__(self, api: Api, images: Registry, claims: Claims, folder: Path) -> None:
        self.nodes: dict[str, Node] = {}
        self._api, self._images, self._claims, self._folder = api, images, claims, folder
        # By uid, oldest first. A deleted pod's runner stays, so that its logs can be read.
        self._runners: dict[str, PodRunner] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self._crash: Exception | None = None
        # A random block keeps the pods of clusters that run side by side apart.
        self._addresses = ipaddress.IPv4Address("127.1.0.0") + random.SystemRandom().randrange(250 << 16)

    def start(self) -> None:
        self._names = Names(self._api, self._folder / "names", self._pods_by_address)
        threading.Thread(target=self._watch, name="kubelet", daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self._stopped.set()
        self._abandon(self.runners())
        self._names.stop()

    def add_node(self, node: Node, labels: Mapping[str, str], taints: Sequence[Object]) -> None:
        self.nodes[node.name] = node
        current: Object | None = self._api.create("nodes", node.manifest(labels, taints))
        # Admission adds this taint, and the controller that would lift it is off.
        while current:
            kept = [taint for taint in current["spec"].get("taints", []) if taint["key"] != _NOT_READY]
            version = {"resourceVersion": current["metadata"]["resourceVersion"]}
            try:
                self._api.patch("nodes", node.name, {"metadata": version, "spec": {"taints": kept}})
            except ApiError as error:
                if error.status != 409:
                    raise
                current = self._api.get("nodes", node.name)
            else:
                return

    def remove_node(self, name: str) -> None:
        """Kill the node's processes and delete its pods, as the pod garbage collector would in time."""
        with self._lock:
            node = self.nodes.pop(name)
        runners = [runner for runner in self.runners() if runner.sandbox.node is node]
        self._abandon(runners)
        for runner in runners:
            meta = runner.sandbox.pod["metadata"]
            self._api.delete("pods", meta["name"], meta["namespace"], grace=0, uid=meta["uid"])

    def runners(self) -> list[PodRunner]:
        with self._lock:
            return list(self._runners.values())

    def runner(self, pod: str, namespace: str) -> PodRunner:
        for runner in reversed(self.runners()):
            if runner.name == f"{namespace}/{pod}":
                return runner
        raise LookupError(f"pod {namespace}/{pod} has not been on a simulated node")

    def check_alive(self) -> None:
        for crash in (self._crash, *(runner.crash for runner in self.runners())):
            if crash:
                raise RuntimeError("the stand-in kubelet crashed") from crash

    def _pods_by_address(self) -> dict[str, Object]:
        sandboxes = (runner.sandbox for runner in self.runners() if runner.is_alive())
        # What an "endpoints" node reports is not on this machine, and must never be dialled.
        return {
            each.ip if each.node.network == "endpoints" else each.reported_ip: each.pod for each in sandboxes
        }

    def _watch(self) -> None:
        while not self._stopped.is_set():
            try:
                self._list_and_watch()
            except (ApiError, OSError, ValueError):
                # ValueError is an event that a dying API server cut short.
                self._stopped.wait(_RECONNECT_SECONDS)
            except Exception as error:
                self._crash = error
                return

    def _list_and_watch(self) -> None:
        pods, version = self._api.snapshot("pods")
        present = {pod["metadata"]["uid"] for pod in pods}
        for uid in self._runners.keys() - present:
            self._runners[uid].abandon()
        for pod in pods:
            self._see(pod)
        for event, pod in self._api.watch("pods", version):
            if event != "DELETED":
                self._see(pod)
            elif runner := self._runners.get(pod["metadata"]["uid"]):
                runner.abandon()

    def _see(self, pod: Object) -> None:
        uid = pod["metadata"]["uid"]
        with self._lock:
            node = self.nodes.get(pod["spec"].get("nodeName"))
            if uid in self._runners:
                self._runners[uid].update(pod)
            elif (
                node and not self._stopped.is_set() and pod["status"]["phase"] not in ("Succeeded", "Failed")
            ):
                number = len(self._runners)
                ip, folder = str(self._addresses + number), self._folder / str(number)
                first = {"open": self._addresses, "closed": self._addresses + _CLOSED, "endpoints": _TEST_NET}
                reported = str(first[node.network] + number)
                sandbox = Sandbox(
                    self._api, self._images, self._claims, self._names, node, pod, ip, reported, folder
                )
                self._runners[uid] = PodRunner(sandbox)
                self._runners[uid].start()

    @staticmethod
    def _abandon(runners: list[PodRunner]) -> None:
        for runner in runners:
            runner.abandon()
        for runner in runners:
            runner.join()
