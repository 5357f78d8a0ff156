"""The cluster's DNS, without DNS: lab/resolver.c passes each container's look-ups to this server.

`name.namespace` cannot be told from a name on the internet. So the lab answers every name but the few that a
pod needs from outside, and no query for a cluster's name leaves the machine.
"""

import os
import socket
import socketserver
import subprocess
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from lab.api import Api, ApiError, Object
from lab.environment import host_env

_HUB_DOMAINS = (".huggingface.co", ".hf.co")


class Names:
    def __init__(self, api: Api, folder: Path, pods: Callable[[], Mapping[str, Object]]) -> None:
        """`pods` returns each running pod, by the address at which its neighbours look for it."""
        self._api, self._pods = api, pods
        folder.mkdir(parents=True)
        self._library, place = folder / "resolver.so", folder / "socket"
        source = Path(__file__).with_name("resolver.c")
        compiler = ["cc", "-shared", "-fPIC", f'-DLAB_SOCKET="{place}"']
        subprocess.run([*compiler, "-o", self._library, source, "-ldl"], check=True)
        answer = self._answer

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                namespace, _, name = self.rfile.readline().decode(errors="replace").strip().partition(" ")
                self.wfile.write("\n".join(answer(namespace, name.lower())).encode())

        self._server = socketserver.ThreadingUnixStreamServer(os.fspath(place), Handler)
        threading.Thread(target=self._server.serve_forever, name="names", daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def env(self, namespace: str, declared: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that make a container ask this server."""
        preloaded = filter(None, (str(self._library), declared.get("LD_PRELOAD")))
        return {"LD_PRELOAD": ":".join(preloaded), "LAB_NAMESPACE": namespace}

    def _answer(self, own_namespace: str, name: str) -> list[str]:
        if _is_outside(name):
            return ["outside"]
        # These are the forms that a pod's search path completes.
        match name.removesuffix(".").split("."):
            case [service]:
                return self._addresses(service, own_namespace)
            case [service, namespace, *rest] if rest in ([], ["svc"], ["svc", "cluster", "local"]):
                return self._addresses(service, namespace)
        return []

    def _addresses(self, name: str, namespace: str) -> list[str]:
        try:
            spec = (self._api.get("services", name, namespace) or {}).get("spec", {})
        except (ApiError, OSError):
            return []
        if spec.get("clusterIP") != "None" or not spec.get("selector"):
            return []
        return [
            address
            for address, pod in self._pods().items()
            if pod["metadata"]["namespace"] == namespace
            and spec["selector"].items() <= pod["metadata"].get("labels", {}).items()
            and (spec.get("publishNotReadyAddresses") or _takes_traffic(pod))
        ]


def _takes_traffic(pod: Object) -> bool:
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]


def _is_outside(name: str) -> bool:
    """Whether it names this machine, the Hub, or the host's way to the Hub."""
    ways = {urlsplit(value).hostname for value in host_env({}, "").values() if "://" in value}
    return name in {"localhost", socket.gethostname().lower(), *ways} or f".{name}".endswith(_HUB_DOMAINS)
