"""The files of a folder, and of a snapshot in the Hub's cache."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpuvet.base.documents import read_json
from gpuvet.base.errors import BadInput
from gpuvet.models import gguf
from gpuvet.models.files import Files


def folder_files(path: Path, name: str) -> Files:
    try:
        entries = [*path.iterdir(), *path.glob(f"*/*{gguf.SUFFIX}")]
        # Unlike Path.is_file, this passes over a file that may not be looked at.
        present = filter(os.path.isfile, entries)
        sizes = {entry.relative_to(path).as_posix(): entry.stat().st_size for entry in present}
    except FileNotFoundError:
        raise BadInput(f"the folder {name} does not exist", fix="check the path, or give a Hub id") from None
    except NotADirectoryError:
        raise BadInput(f"{name} is not a folder", fix="give the folder that holds config.json") from None
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}") from None
    return Files(name, sizes, lambda file: read_json(path / file))


def snapshot_folder(cache: Path, repo: str, revision: str) -> Path | None:
    root = cache / f"models--{repo.replace('/', '--')}"
    with suppress(OSError, ValueError):
        revision = (root / "refs" / revision).read_text().strip()
    folder = root / "snapshots" / revision
    return folder if revision.isalnum() and os.path.isdir(folder) else None  # noqa: PTH112 (never raises)


def cached_files(cache: Path, repo: str, revision: str) -> Files | None:
    folder = snapshot_folder(cache, repo, revision)
    return replace(folder_files(folder, repo), commit=folder.name) if folder else None
