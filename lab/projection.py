"""The files of a volume that shows part of the API: a ConfigMap, a Secret, the pod's fields, or several."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from lab.api import Api, Object
from lab.environment import Waiting, field_of, read_data


class File(NamedTuple):
    content: bytes
    mode: int


def files_of(api: Api, pod: Object, kind: str, source: Object, mode: int) -> dict[str, File]:
    """Return them by path, or raise Waiting if something that is not optional is missing."""
    if kind == "projected":
        parts = (
            files_of(api, pod, inner, part, mode)
            for each in source["sources"]
            for inner, part in each.items()
        )
        return {path: file for part in parts for path, file in part.items()}
    if kind == "downwardAPI":
        return {item["path"]: File(_field(pod, item), item.get("mode", mode)) for item in source["items"]}
    if kind not in ("configMap", "secret"):
        raise Waiting("ContainerCreating", f"the lab does not simulate {kind} volumes")
    data = read_data(api, kind, source, pod["metadata"]["namespace"], "ContainerCreating")
    files = {}
    for item in source.get("items") or [{"key": key, "path": key} for key in data]:
        if item["key"] in data:
            files[item["path"]] = File(data[item["key"]], item.get("mode", mode))
        elif not source.get("optional"):
            raise Waiting("ContainerCreating", f"references non-existent key: {item['key']}")
    return files


def write(place: Path, files: Mapping[str, File], before: Mapping[str, File]) -> None:
    """Replace each changed file in one step, so that no reader sees half of it."""
    for path in before.keys() - files.keys():
        (place / path).unlink(missing_ok=True)
    for path, file in files.items() - before.items():
        (place / path).parent.mkdir(parents=True, exist_ok=True)
        draft = place.with_suffix(".draft")
        draft.write_bytes(file.content)
        draft.chmod(file.mode)
        draft.replace(place / path)


def _field(pod: Object, item: Object) -> bytes:
    if "fieldRef" not in item:
        raise Waiting("ContainerCreating", "the lab does not simulate resourceFieldRef")
    path = item["fieldRef"]["fieldPath"]
    if path in ("metadata.labels", "metadata.annotations"):
        pairs = sorted(pod["metadata"].get(path.removeprefix("metadata."), {}).items())
        return "\n".join(f"{key}={json.dumps(value)}" for key, value in pairs).encode()
    return field_of(pod, path).encode()
