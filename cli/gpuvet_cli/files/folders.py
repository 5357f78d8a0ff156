"""The objects in files and folders. What is no manifest in a folder is passed over."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from gpuvet.base.documents import parse_objects, read_objects, read_text
from gpuvet.base.errors import BadInput
from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json

MOST_FILES = 10_000

_SUFFIXES = (".yaml", ".yml", ".json")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_KUSTOMIZE_EDITS = ("patches", "patchesStrategicMerge", "patchesJson6902", "images", "replacements")
_MAY_HOLD_OBJECTS = re.compile(r"\b(apiVersion|kind)\b")

Warn = Callable[[str], None]


def objects_in(paths: Sequence[Path], warn: Warn) -> Iterator[tuple[str, Json]]:
    """Each with the name of its file. `-` is standard input."""
    is_named: dict[Path, bool] = {}
    for path in paths:
        is_folder = str(path) != "-" and os.path.isdir(path)  # noqa: PTH112 (never raises)
        is_named |= dict.fromkeys(_files_under(path, warn), False) if is_folder else {path: True}
    patches = {patch for path in is_named if path.name in _KUSTOMIZATIONS for patch in _patches(path, warn)}
    for path, named in is_named.items():
        if path.name not in _KUSTOMIZATIONS and os.path.abspath(path) not in patches:  # noqa: PTH100
            source = "standard input" if str(path) == "-" else str(path)
            yield from ((source, item) for item in (read_objects(path) if named else _found_in(path)))


def _files_under(folder: Path, warn: Warn) -> list[Path]:
    found = list(islice(_walk(folder, warn), MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise BadInput(
            f"{folder} holds more than {MOST_FILES:,} YAML and JSON files", fix="give a part of it"
        )
    return found


def _walk(top: Path, warn: Warn) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}")

    for folder, folders, names in os.walk(top, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        if "Chart.yaml" in names:
            warn(f"passed over the chart in {folder}; give the output of `helm template` instead")
            folders.clear()
            continue
        wanted = (
            name for name in sorted(names) if name.lower().endswith(_SUFFIXES) or name in _KUSTOMIZATIONS
        )
        yield from filter(Path.is_file, (Path(folder, name) for name in wanted if not name.startswith(".")))


def _found_in(path: Path) -> list[Json]:
    """What looks like an object and lacks a field is kept, so that it is refused by name."""
    text = read_text(path)
    found = parse_objects(text, str(path)) if _MAY_HOLD_OBJECTS.search(text) else []
    return [item for item in found if len(item.keys() & {"apiVersion", "kind", "metadata"}) > 1]


def _patches(kustomization: Path, warn: Warn) -> Iterator[str]:
    """A patch is a part of an object, and would replace the whole of it."""
    for document in read_objects(kustomization):
        if any(map(document.get, _KUSTOMIZE_EDITS)):
            warn(f"the edits in {kustomization} are not applied; give the output of `kubectl kustomize`")
        fields = Fields(document, str(kustomization))
        names = [entry["path"].word() for entry in fields["patches"].each() if isinstance(entry.value, dict)]
        for name in (*names, *fields["patchesStrategicMerge"].texts()):
            yield os.path.abspath(kustomization.parent / name)  # noqa: PTH100 (a link is not followed)
