"""Copying the canary out of gpuvet's image, so that it can run in a vLLM image that lacks gpuvet."""

import importlib.util
import shutil
from pathlib import Path

from gpuvet.base.errors import BadInput


def copy_canary(folder: Path) -> None:
    """Afterwards `python3 FOLDER` does what `python3 -m gpuvet_canary` does."""
    try:
        for package in ("gpuvet", "gpuvet_canary"):
            spec = importlib.util.find_spec(package)
            assert spec is not None
            assert spec.origin is not None
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(Path(spec.origin).parent, folder / package, ignore=ignore, dirs_exist_ok=True)
        shutil.copyfile(folder / "gpuvet_canary" / "programs" / "entry.py", folder / "__main__.py")
    except OSError as error:
        raise BadInput(f"cannot copy the canary to {folder}: {error}", fix="give a writable folder") from None
