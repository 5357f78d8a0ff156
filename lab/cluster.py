"""The lab's front door: a cluster that a test or the demo starts, drives and inspects."""

import builtins
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self, TypeVar

from lab import dra
from lab.api import Api, Object
from lab.container import Container
from lab.control_plane import ControlPlane, Write
from lab.images import Registry
from lab.kubelet import Kubelet
from lab.log_server import LogServer
from lab.node import Network, Node
from lab.nvml import DRIVER, Fault, Gpu
from lab.process import Process
from lab.timeout import TimedOut
from lab.tools import TOOLS_BIN, installed
from lab.volumes import Claims

T = TypeVar("T")


class CommandError(Exception):
    """kubectl or helm failed. The message holds what it printed."""


class Cluster:
    """Use it in a `with` block, which leaves no process and no file behind."""

    def __init__(self, mutating_policies: bool = False) -> None:
        """`mutating_policies` makes the API server serve and enforce MutatingAdmissionPolicy."""
        self.images = Registry()
        self._mutating_policies = mutating_policies

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            _exit_on_sigterm(stack)
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lab-")))
            self._plane = ControlPlane(self.folder / "control-plane", self._mutating_policies)
            stack.callback(self._plane.stop)
            self._plane.start()
            self.api = self._plane.admin
            self.kubeconfig = self.api.write_kubeconfig(self.folder / "kubeconfig")
            # The GPU Operator installs this class, and admission rejects a pod that names a missing one.
            self.api.create("runtimeclasses", {"metadata": {"name": "nvidia"}, "handler": "nvidia"})

            self._claims = Claims(self.folder / "claims")
            self._kubelet = Kubelet(
                self._plane.users["lab:kubelet"], self.images, self._claims, self.folder / "p"
            )
            self._kubelet.start()
            stack.callback(self._kubelet.stop)
            self._log_server = LogServer(self.logs, self.api.ca)
            stack.callback(self._log_server.stop)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    # Objects

    def kubectl(self, *args: str | Path, stdin: str | None = None) -> str:
        return self._run("kubectl", args, stdin)

    def helm(self, *args: str | Path) -> str:
        return self._run("helm", args, None)

    def apply(self, *sources: Object | Path | str) -> None:
        """Apply objects, files and folders, in the order given."""
        for source in sources:
            if isinstance(source, dict):
                self.kubectl("apply", "-f", "-", stdin=json.dumps(source))
            else:
                self.kubectl("apply", "-f", source)

    def get(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        return self.api.get(kind, name, namespace)

    def list(
        self, kind: str, namespace: str | None = None, selector: str | None = None
    ) -> builtins.list[Object]:
        return self.api.list(kind, namespace, selector)

    def patch(self, kind: str, name: str, merge_patch: Object, namespace: str | None = None) -> Object:
        return self.api.patch(kind, name, merge_patch, namespace)

    def delete(self, kind: str, name: str, namespace: str | None = None) -> None:
        self.api.delete(kind, name, namespace)

    def wait_for(
        self, description: str, predicate: Callable[[], T | None], timeout: float = 30, every: float = 0.1
    ) -> T:
        """Return the predicate's first truthy value, or raise TimedOut with the pods' last words."""
        deadline = time.monotonic() + timeout
        while not (value := predicate()):
            self._plane.check_alive()
            self._kubelet.check_alive()
            if time.monotonic() > deadline:
                raise TimedOut(description, timeout, self._pod_logs())
            time.sleep(every)
        return value

    # The control plane

    def restart_apiserver(self) -> None:
        """Kill the API server, and return when a new one is ready at the same address."""
        self._plane.stop_apiserver()
        self._plane.start_apiserver()

    def freeze_apiserver(self, seconds: float) -> None:
        """Every connection stays open and goes silent, as behind a load balancer that has dropped it."""
        self._plane.signal_apiserver(signal.SIGSTOP)
        try:
            time.sleep(seconds)
        finally:
            self._plane.signal_apiserver(signal.SIGCONT)

    def writes(self, user: str | None = None) -> builtins.list[Write]:
        """Return the audit log's writes so far. A pod's user is `system:serviceaccount:NAMESPACE:NAME`."""
        return [write for write in self._plane.writes() if user in (None, write.user)]

    # Nodes

    def add_node(
        self,
        name: str,
        gpus: Sequence[Gpu] = (),
        labels: Mapping[str, str] | None = None,
        taints: Sequence[Object] = (),
        env: Mapping[str, str] | None = None,
        host_paths: Mapping[str, Path] | None = None,
        resources: Mapping[str, str] | None = None,
        network: Network = "open",
        claims: bool = False,
    ) -> None:
        """Register a Ready node. `env` reaches each of its containers; `resources` amends its allocatable.

        With `claims`, it offers its GPUs through Dynamic Resource Allocation, and has no device plugin.
        """
        if name in self._kubelet.nodes:
            raise ValueError(f"node {name} exists already. Call remove_node first.")
        node = Node(name, self.folder / "nodes" / name, env or {}, host_paths or {}, resources or {}, network)
        node.dra, node.log_port = claims, self._log_server.server_port
        node.set_gpus(gpus)
        self._kubelet.add_node(node, labels or {}, taints)
        if claims:
            dra.publish(self.api, node)

    def set_gpus(self, node: str, gpus: Sequence[Gpu], init: Fault = 0, driver: str = DRIVER) -> None:
        """Replace the node's NVML profile, for running containers too, and its count of GPUs."""
        machine = self._kubelet.nodes[node]
        machine.set_gpus(gpus, init, driver)
        status = {"capacity": machine.resources(), "allocatable": machine.resources()}
        self._plane.users["lab:kubelet"].patch("nodes", node, {"status": status}, subresource="status")
        if machine.dra:
            dra.publish(self.api, machine)

    def remove_node(self, name: str) -> None:
        if (machine := self._kubelet.nodes[name]).dra:
            dra.withdraw(self.api, machine)
        self.api.delete("nodes", name)
        self._kubelet.remove_node(name)

    def add_claim(self, name: str, namespace: str = "default") -> Path:
        """Create a bound PersistentVolumeClaim, and return the folder that pods see through it."""
        volume, size = f"{namespace}-{name}", {"storage": "1Ti"}
        shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        source = {"capacity": size, "hostPath": {"path": f"/claims/{volume}"}}
        owner = {"claimRef": {"namespace": namespace, "name": name}}
        self.api.create("persistentvolumes", {"metadata": {"name": volume}, "spec": shared | source | owner})
        # A claim that is seen before its volume stays unbound for up to 15 seconds.
        self._await_phase("Available", "persistentvolumes", volume)
        spec = shared | {"volumeName": volume, "resources": {"requests": size}}
        self.api.create("persistentvolumeclaims", {"metadata": {"name": name}, "spec": spec}, namespace)
        self._await_phase("Bound", "persistentvolumeclaims", name, namespace)
        return self._claims.content(namespace, name)

    def _await_phase(self, phase: str, kind: str, name: str, namespace: str | None = None) -> None:
        def has_it() -> bool:
            return bool((self.get(kind, name, namespace) or {}).get("status", {}).get("phase") == phase)

        self.wait_for(f"{kind}/{name} to be {phase}", has_it)

    # Pods

    def logs(self, pod: str, namespace: str = "default", container: str | None = None) -> str:
        """Return all that a container (by default the first) has printed, even after the pod's deletion."""
        return self._container(pod, namespace, container).logs()

    def pid(self, pod: str, namespace: str = "default", container: str | None = None) -> int:
        return self._process(pod, namespace, container).pid

    def kill(
        self, pod: str, namespace: str = "default", signal: int = signal.SIGKILL, container: str | None = None
    ) -> None:
        """Signal the main process of a container, by default the first."""
        self._process(pod, namespace, container).signal(signal)

    def address(self, pod: str, namespace: str = "default") -> str:
        """Return the loopback address on which the pod listens, whatever its status says."""
        return self._kubelet.runner(pod, namespace).sandbox.ip

    def api_as(self, pod: str, namespace: str = "default") -> Api:
        """Return a client with the rights and the node binding of the pod's service account."""
        return Api(
            self.api.url, self.api.ca, self.api.pod_token(self._kubelet.runner(pod, namespace).sandbox.pod)
        )

    def _container(self, pod: str, namespace: str, name: str | None) -> Container:
        runner = self._kubelet.runner(pod, namespace)
        return {each.name: each for each in runner.containers}[name] if name else runner.main[0]

    def _process(self, pod: str, namespace: str, container: str | None) -> Process:
        if process := self._container(pod, namespace, container).process:
            return process
        raise LookupError(f"pod {namespace}/{pod} has no process running")

    def _pod_logs(self) -> builtins.list[tuple[str, str]]:
        return [
            (
                f"{runner.name} ({container.name}) on {runner.sandbox.node.name}: "
                f"{container.status()['state'] if runner.is_alive() else 'deleted'}",
                container.logs(),
            )
            for runner in sorted(self._kubelet.runners(), key=threading.Thread.is_alive)
            for container in runner.containers
        ]

    def _run(self, program: str, args: Sequence[str | Path], stdin: str | None) -> str:
        # A home of its own keeps the user's clusters, plugins and caches out of it.
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "KUBECONFIG": str(self.kubeconfig)}
        command = [installed(TOOLS_BIN / program), *args]
        done = subprocess.run(
            command, input=stdin or "", env=env, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise CommandError(f"{program} {' '.join(map(str, args))} failed:\n{done.stdout}{done.stderr}")
        return done.stdout


def _exit_on_sigterm(stack: ExitStack) -> None:
    """Let SIGTERM unwind the `with` block, as Ctrl-C does."""
    if (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    ):
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        stack.callback(signal.signal, signal.SIGTERM, signal.SIG_DFL)
