"""Volumes without mount namespaces: each is a folder, and mount paths are rewritten to name it."""

import contextlib
import re
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from lab import projection
from lab.api import Api, ApiError, Object
from lab.environment import Waiting
from lab.node import Node

SERVICE_ACCOUNT_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
_REFRESH_SECONDS = 1


def rewrite(text: str, paths: Mapping[str, str]) -> str:
    """Replace each of the paths wherever it begins a path, in one pass and longest first."""
    choices = "|".join(map(re.escape, sorted(paths, key=len, reverse=True)))
    # JSON writes a line break or tab before a path as an escape that ends in a letter.
    begins = r"""(?:^|(?<=[\s="':,;<>(\[])|(?<=\\[nt]))"""
    return re.sub(rf"{begins}(?:{choices})(?![\w.+@~-])", lambda found: paths[found[0]], text)


@dataclass(frozen=True)
class Claims:
    """The content of PersistentVolumeClaims, which is the same on every node."""

    folder: Path

    def content(self, namespace: str, name: str) -> Path:
        path = self.folder / namespace / name
        path.mkdir(parents=True, exist_ok=True)
        return path


class Volumes:
    """One pod's volumes. Creating them raises Waiting where a kubelet could not mount one."""

    def __init__(self, api: Api, pod: Object, node: Node, claims: Claims, folder: Path) -> None:
        self._api, self._places = api, dict[str, Path]()
        self._shown: dict[str, dict[str, projection.File]] = {}
        self._next_refresh = 0.0
        for number, volume in enumerate(pod["spec"].get("volumes", [])):
            name, (kind, source) = volume["name"], _source_of(volume)
            if kind == "hostPath":
                self._places[name] = _host_path(node, source)
            elif kind == "persistentVolumeClaim":
                self._places[name] = claims.content(pod["metadata"]["namespace"], source["claimName"])
            else:
                # Numbered, because vLLM puts sockets in these and a socket's path ends at 107 bytes.
                self._places[name] = folder / str(number)
                self._places[name].mkdir(parents=True, exist_ok=True)
                # Admission adds this one, unless automountServiceAccountToken is off.
                if name.startswith("kube-api-access-"):
                    _write_token(api, pod, self._places[name])
                elif kind != "emptyDir":
                    self._project(pod, volume)

    def refresh(self, pod: Object) -> None:
        """Bring what the volumes show of the API up to date. One whose source has gone keeps its files."""
        if time.monotonic() < self._next_refresh:
            return
        self._next_refresh = time.monotonic() + _REFRESH_SECONDS
        for volume in pod["spec"].get("volumes", []):
            if volume["name"] in self._shown:
                with contextlib.suppress(Waiting, ApiError, OSError):
                    self._project(pod, volume)

    def mounts_of(self, container: Object, folder: Path) -> dict[str, str]:
        """Return the place of each of the container's mount paths. `folder` is the container's own."""
        mounts = {}
        for number, mount in enumerate(container.get("volumeMounts", [])):
            place = self._places[mount["name"]] / mount.get("subPath", "")
            if not place.exists():
                place.mkdir(parents=True)
            if mount.get("subPath") and mount["name"] in self._shown:
                # A kubelet never updates what a running container has mounted with subPath.
                place = _snapshot(place, folder / f"mount-{number}")
            mounts[mount["mountPath"].rstrip("/") or "/"] = str(place)
        return mounts

    def _project(self, pod: Object, volume: Object) -> None:
        name, (kind, source) = volume["name"], _source_of(volume)
        files = projection.files_of(self._api, pod, kind, source, source.get("defaultMode", 0))
        projection.write(self._places[name], files, self._shown.get(name, {}))
        self._shown[name] = files


def _source_of(volume: Object) -> tuple[str, Object]:
    (kind,) = volume.keys() - {"name"}
    return kind, volume[kind]


def _snapshot(place: Path, folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    copy = folder / place.name
    return Path(shutil.copytree(place, copy) if place.is_dir() else shutil.copy(place, copy))


def _host_path(node: Node, source: Object) -> Path:
    place, kind = node.host_path(source["path"]), source.get("type", "")
    if place.exists():
        return place
    if kind == "FileOrCreate":
        place.parent.mkdir(parents=True, exist_ok=True)
        place.touch()
    elif kind in ("", "DirectoryOrCreate"):
        place.mkdir(parents=True, exist_ok=True)
    else:
        raise Waiting("ContainerCreating", f"hostPath type check failed: {source['path']} is not a {kind}")
    return place


def _write_token(api: Api, pod: Object, place: Path) -> None:
    namespace, token = pod["metadata"]["namespace"], api.pod_token(pod)
    Api(api.url, api.ca, token).write_kubeconfig(place / "kubeconfig", namespace)
    (place / "token").write_text(token)
    (place / "namespace").write_text(namespace)
    (place / "ca.crt").write_bytes(api.ca.read_bytes())
