"""A simulated machine: its GPUs, its disk, and the Node object that announces it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import Literal

from lab.api import Object
from lab.nvml import DRIVER, Fault, Gpu, nvml_env, uuid_of

GPU_RESOURCE = "nvidia.com/gpu"
_RESOURCES = {"cpu": "64", "memory": "512Gi", "ephemeral-storage": "2Ti", "pods": "110"}

Network = Literal["open", "closed", "endpoints"]
"""Which address a node's pods have in their status. They always listen, and are probed, on loopback.

open: the one on which they listen.
closed: another of the lab's own, where nothing listens, as if a NetworkPolicy kept everybody out.
endpoints: one reserved for documentation, since an EndpointSlice takes no loopback address. Use it only in a
cluster where nothing dials pods by their status, so without gpuvet's controller.
"""


class OutOfDevices(Exception):
    """A pod that bypassed the scheduler asks for more GPUs than are free."""


@dataclass
class Node:
    name: str
    folder: Path
    env: Mapping[str, str]
    host_paths: Mapping[str, Path]
    extra_resources: Mapping[str, str]
    network: Network = "open"
    gpus: Sequence[Gpu] = ()
    dra: bool = False
    """Its GPUs are offered to claims, and it has no device plugin."""
    log_port: int = 0
    _nvml: dict[str, str] = field(default_factory=dict)
    _holders: dict[tuple[str, int], str] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def set_gpus(self, gpus: Sequence[Gpu], init: Fault = 0, driver: str = DRIVER) -> None:
        self.gpus = tuple(gpus)
        self._nvml = nvml_env(self.folder, gpus, init, driver)

    def resources(self) -> dict[str, str]:
        plugin = {} if self.dra else {GPU_RESOURCE: str(len(self.gpus))}
        return {**_RESOURCES, **plugin, **self.extra_resources}

    def manifest(self, labels: Mapping[str, str], taints: Sequence[Object]) -> Object:
        platform = {"kubernetes.io/hostname": self.name, "kubernetes.io/os": "linux"}
        ready = {
            "type": "Ready",
            "status": "True",
            "reason": "KubeletReady",
            "lastTransitionTime": timestamp(),
        }
        return {
            "metadata": {"name": self.name, "labels": {**platform, "kubernetes.io/arch": "amd64", **labels}},
            "spec": {"taints": list(taints)},
            "status": {"capacity": self.resources(), "allocatable": self.resources(), "conditions": [ready]}
            | self._endpoint(),
        }

    def _endpoint(self) -> Object:
        if not self.log_port:
            return {}
        return {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.log_port}},
        }

    def allocate(self, holder: str, resource: str, count: int) -> list[int]:
        """Return GPU indexes. More units than GPUs, as under MIG or time-slicing, share them in turn."""
        with self._lock:
            units = range(int(self.resources().get(resource, 0)))
            free = [unit for unit in units if (resource, unit) not in self._holders]
            if len(free) < count:
                raise OutOfDevices(
                    f"requested number of devices unavailable for {resource}. "
                    f"Requested: {count}, Available: {len(free)}"
                )
            self._holders |= {(resource, unit): holder for unit in free[:count]}
        return [unit % max(len(self.gpus), 1) for unit in free[:count]]

    def release(self, holder: str) -> None:
        with self._lock:
            self._holders = {unit: held for unit, held in self._holders.items() if held != holder}

    def uuids(self, indexes: Sequence[int]) -> str:
        present = [index for index in indexes if index < len(self.gpus)]
        return ",".join(uuid_of(self.gpus[index], index, self.name) for index in present)

    def driver_env(self, indexes: Sequence[int] | None) -> dict[str, str]:
        """Return the variables that show these GPUs to a container, or with None all of them."""
        if indexes is None:
            return self._nvml
        return {**self._nvml, "LAB_NVML_VISIBLE": ",".join(map(str, indexes))}

    def host_path(self, path: str) -> Path:
        wanted = PurePosixPath(path)
        for prefix in sorted(self.host_paths, key=len, reverse=True):
            if wanted.is_relative_to(prefix):
                return self.host_paths[prefix].absolute() / wanted.relative_to(prefix)
        return self.folder / "disk" / path.lstrip("/")


def timestamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
