"""The API server with the chart installed, and gpuvet's processes under their own accounts.

No kubelet runs here: the benchmark writes the status of each pod itself.
"""

import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from bench.fleet import guarded, objects
from gpuvet.base.schema import Json
from gpuvet.kube import Client
from gpuvet.kube.objects import node_from, save_for_node
from gpuvet.kube.presets import preset_from
from gpuvet.kube.resources import INVENTORIES, LEASES, NODES, PODS, PRESETS, REPORTS
from gpuvet.objects import labels as keys
from gpuvet.records.preset_status import ResolvedPreset
from lab.api import Api
from lab.control_plane import ControlPlane, free_ports
from lab.install import MANIFESTS, NAMESPACE
from lab.process import Process
from lab.tools import TOOLS_BIN, VENV_BIN

T = TypeVar("T")
_THREADS = 8
PATIENCE_SECONDS = 1800


def say(line: str) -> None:
    print(time.strftime("%H:%M:%S"), line, file=sys.stderr, flush=True)


def in_threads(work: Callable[[str], object], names: Iterable[str]) -> None:
    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(work, names))


def peak_mib(process: Process) -> float:
    (kib,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return round(int(kib) / 1024, 1)


def cpu_seconds(process: Process) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Rig:
    def __init__(self, folder: Path) -> None:
        self.folder, self.plane = folder, ControlPlane(folder / "plane")
        self._processes: list[Process] = []
        self._ports: dict[Process, int] = {}
        self._guard = guarded.Guard()

    def start(self) -> None:
        self.plane.start(only_controller="job-controller")
        kubeconfig = self.plane.admin.write_kubeconfig(self.folder / "kubeconfig")
        env = {"KUBECONFIG": str(kubeconfig), "HOME": str(self.folder)}
        install = ["install", "gpuvet", str(MANIFESTS / "chart"), "-n", NAMESPACE, "--create-namespace"]
        for program, args in (
            ("helm", [*install, "--set", "runtimeClassName="]),
            ("kubectl", ["wait", "--for=condition=Established", "crd", "--all"]),
        ):
            subprocess.run([TOOLS_BIN / program, *args], env=env, check=True, stdout=subprocess.DEVNULL)
        self.client = Client.connect(kubeconfig, timeout=120)

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
        self.plane.stop()
        self._guard.shutdown()
        self._guard.server_close()

    def wait(self, what: str, predicate: Callable[[], T | None]) -> T:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := predicate()):
            self.plane.check_alive()
            if time.monotonic() > deadline:
                raise TimeoutError(f"waited {PATIENCE_SECONDS} s for {what}")
            time.sleep(0.1)
        return value

    def run_controller(self) -> Process:
        settings = self.folder / "settings.yaml"
        stored = self.plane.admin.get("configmaps", keys.CONTROLLER, NAMESPACE) or {}
        settings.write_text(stored["data"]["settings.yaml"])
        pod = objects.agent_pod("elsewhere")
        pod["metadata"] |= {"name": f"controller-{len(self._processes)}", "labels": {}}
        pod["spec"]["serviceAccountName"] = keys.CONTROLLER
        (port,) = free_ports(1)
        args = ["controller", f"--config={settings}", "--address=127.0.0.1", f"--port={port}"]
        controller = self._run(args, self.client.create(PODS, pod), {})
        self._ports[controller] = port
        return controller

    def lease(self) -> Json:
        return dict((self.client.get(LEASES, keys.CONTROLLER, NAMESPACE) or {})["spec"])

    def stop_controller(self, controller: Process) -> None:
        controller.signal(signal.SIGTERM)
        self.wait("the controller to stop", lambda: controller.exit_code is not None)

    def run_agent(self, node: str, env: dict[str, str]) -> Process:
        pod = self.client.get(PODS, f"agent-{node}", NAMESPACE) or {}
        return self._run(["agent", f"--node={node}", "--interval=5"], pod, env)

    def page(self, controller: Process, path: str) -> str | None:
        try:
            with urllib.request.urlopen(
                f"http://127.0.0.1:{self._ports[controller]}{path}", timeout=120
            ) as page:
                return str(page.read().decode())
        except OSError:
            return None

    def presets(self) -> list[ResolvedPreset]:
        return [preset_from(item, NAMESPACE) for item in self.client.list(PRESETS)]

    def add_judged_node(self, name: str, presets: list[ResolvedPreset]) -> None:
        hardware = objects.inventory(name)
        report = objects.judged(name, hardware, presets)
        verdicts = {keys.PRESET_PREFIX + preset: str(entry.state) for preset, entry in report.presets.items()}
        labels = objects.platform_labels(name) | hardware.labels() | verdicts
        node = node_from(self.client.create(NODES, objects.node(name, labels)))
        save_for_node(self.client, INVENTORIES, node, None, hardware)
        save_for_node(self.client, REPORTS, node, None, report)
        self.client.create(PODS, objects.agent_pod(name))
        self.plane.admin.patch("pods", f"agent-{name}", {"status": objects.READY}, NAMESPACE, "status")
        if served := objects.served_on(name, presets):
            server = self.client.create(PODS, guarded.pod(name, served, self._guard.server_port))
            pod, running = server["metadata"]["name"], guarded.running(server)
            self.plane.admin.patch("pods", pod, running, NAMESPACE, "status")

    def _run(self, args: list[str], pod: dict[str, object], env: dict[str, str]) -> Process:
        admin, name = self.plane.admin, f"process-{len(self._processes)}"
        kubeconfig = Api(admin.url, admin.ca, admin.pod_token(pod)).write_kubeconfig(self.folder / name)
        argv = [str(VENV_BIN / "gpuvet"), *args, f"--kubeconfig={kubeconfig}"]
        self._processes.append(Process(argv, env, self.folder, self.folder / f"{name}.log"))
        return self._processes[-1]
