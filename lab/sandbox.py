"""What a pod's containers share, and how a container's spec becomes a local command."""

from dataclasses import dataclass, field
from pathlib import Path

from lab.api import Api, Object
from lab.dra import claimed
from lab.environment import Waiting, declared_env, expand, host_env
from lab.images import Image, Registry
from lab.names import Names
from lab.node import Node
from lab.volumes import SERVICE_ACCOUNT_PATH, Claims, Volumes, rewrite

_SYSTEM_PATH = ("/usr/bin", "/bin")


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    env: dict[str, str]
    cwd: Path
    image_id: str
    mounts: dict[str, str]


@dataclass
class Sandbox:
    api: Api
    images: Registry
    claims: Claims
    names: Names
    node: Node
    pod: Object
    ip: str
    reported_ip: str
    folder: Path
    _volumes: Volumes | None = None
    _gpus: dict[str, list[int]] = field(default_factory=dict)

    def allocate_gpus(self) -> None:
        """Hold the pod's GPUs. Init containers run alone, so they use the same ones."""
        spec = self.pod["spec"]
        first, rest = spec.get("initContainers", []), spec["containers"]
        for resource in {name for container in first + rest for name in _gpu_limits(container)}:
            wanted = {
                container["name"]: _gpu_limits(container).get(resource, 0) for container in first + rest
            }
            count = max([sum(wanted[each["name"]] for each in rest), *wanted.values()])
            free = self.node.allocate(self.pod["metadata"]["uid"], resource, count)
            for container in first + rest:
                name = container["name"]
                self._gpus.setdefault(name, []).extend(free[: wanted[name]])
                if container in rest:
                    del free[: wanted[name]]

    def refresh_volumes(self) -> None:
        if self._volumes:
            self._volumes.refresh(self.pod)

    def launch(self, container: Object, folder: Path, message_file: Path) -> Launch:
        """Raise Waiting where a kubelet could not create the container."""
        if self._volumes is None:
            self._volumes = Volumes(self.api, self.pod, self.node, self.claims, self.folder / "volumes")
        image_id, image = self._pull(container["image"])
        declared = declared_env(self.api, self.pod, container, self.ip)
        mounts = self._volumes.mounts_of(container, folder) | {
            container["terminationMessagePath"]: str(message_file)
        }

        command = [expand(word, declared) for word in container.get("command", [])] or image.entrypoint
        argv = [*command, *(expand(word, declared) for word in container.get("args", []))]
        if not argv:
            raise Waiting("CreateContainerError", "no command specified")

        home = folder / "home"
        home.mkdir(exist_ok=True)
        env = {
            "PATH": ":".join(map(str, (*image.path, *_SYSTEM_PATH))),
            "HOME": str(home),
            "TMPDIR": mounts.get("/tmp", str(home)),
            "HOSTNAME": self.pod["metadata"]["name"],
            **host_env(declared, self.ip),
            **{name: rewrite(value, mounts) for name, value in {**self.node.env, **declared}.items()},
        }
        if SERVICE_ACCOUNT_PATH in mounts:
            env.setdefault("KUBECONFIG", f"{mounts[SERVICE_ACCOUNT_PATH]}/kubeconfig")
        env |= self._driver_env(container, env) | self.names.env(self.pod["metadata"]["namespace"], env)

        wanted = container.get("workingDir", "")
        cwd = Path(mounted) if (mounted := rewrite(wanted, mounts)) != wanted else home
        cwd.mkdir(parents=True, exist_ok=True)
        return Launch([rewrite(word, mounts) for word in argv], env, cwd, image_id, mounts)

    def _pull(self, reference: str) -> tuple[str, Image]:
        try:
            image_id = self.images.image_id(reference)
        except KeyError:
            raise Waiting("ErrImagePull", f'failed to pull image "{reference}": not found') from None
        return image_id, self.images[image_id]

    def _driver_env(self, container: Object, env: dict[str, str]) -> dict[str, str]:
        indexes = self._gpus.get(container["name"]) or claimed(self.api, self.pod, container) or None
        if indexes is None and env.get("NVIDIA_VISIBLE_DEVICES") != "all":
            return {}
        driver = self.node.driver_env(indexes)
        libraries = filter(None, (driver["LD_LIBRARY_PATH"], env.get("LD_LIBRARY_PATH")))
        # The device plugin names a container's GPUs so, and the container's own value wins.
        given = {
            "NVIDIA_VISIBLE_DEVICES": env.get("NVIDIA_VISIBLE_DEVICES") or self.node.uuids(indexes or ())
        }
        return {**driver, **given, "LD_LIBRARY_PATH": ":".join(libraries)}


def _gpu_limits(container: Object) -> dict[str, int]:
    limits = container.get("resources", {}).get("limits", {})
    return {name: int(count) for name, count in limits.items() if name.startswith("nvidia.com/")}
