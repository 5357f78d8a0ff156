"""What a Job runs first in someone else's image. It must work on a Python that the canary does not."""

from __future__ import annotations

import json
import os
import re
import runpy
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

_OLDEST_PYTHON, _OLDEST_PYDANTIC = (3, 11), (2, 11)
_LIBRARIES = ("pydantic", "yaml", "requests", "regex", "huggingface_hub")
_OFFLINE = ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")
_HUB_CACHES = ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME")
"""The first that is set says where the Hub's files go."""
_OTHER_CACHES = (
    *("HF_XET_CACHE", "HF_MODULES_CACHE", "VLLM_CACHE_ROOT", "VLLM_CONFIG_ROOT", "XDG_CONFIG_HOME"),
    *("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "NUMBA_CACHE_DIR", "OUTLINES_CACHE_DIR"),
    *("FLASHINFER_WORKSPACE_BASE", "SGLANG_CACHE_DIR", "SGLANG_DG_CACHE_DIR"),
)


def what_is_lacking() -> str | None:
    if sys.version_info[:2] < _OLDEST_PYTHON:
        return f"has Python {_dotted(sys.version_info[:2])}, and the canary needs {_dotted(_OLDEST_PYTHON)}"
    from importlib import import_module, util

    if missing := [name for name in _LIBRARIES if util.find_spec(name) is None]:
        return f"lacks {', '.join(missing)} in {sys.executable}, which the canary needs"
    version = str(import_module("pydantic").VERSION)
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_PYDANTIC:
        return f"has pydantic {version}, and the canary needs {_dotted(_OLDEST_PYDANTIC)}"
    return None


def in_the_way(env: Mapping[str, str]) -> list[str]:
    """The image's own variables that would block a download or a cache. The user's are left alone."""
    given = env.get("GPUVET_GIVEN_VARIABLES", "").split(",")
    model = env.get("GPUVET_HUB_MODEL")
    downloads = bool(model) and not _holds(env, str(model))
    caches = (*_HUB_CACHES, *_OTHER_CACHES) if downloads else _OTHER_CACHES
    names = [name for name in caches if env.get(name) and not _is_writable(Path(env[name]))]
    names += [name for name in _OFFLINE if downloads and name in env]
    return [name for name in names if name not in given]


def _holds(env: Mapping[str, str], model: str) -> bool:
    """Whether the weights came with the image, or with a volume where the image looks for them."""
    cache = next(filter(None, map(env.get, _HUB_CACHES)), None)
    # The canaries' shared cache may hold another commit, or half of a download.
    if cache is None or str(Path(cache).parent) == env.get("GPUVET_SHARED_CACHE"):
        return False
    folder = "models--" + model.replace("/", "--")
    places = (folder, f"hub/{folder}", f"huggingface/hub/{folder}")
    return any(os.access(Path(cache, place), os.R_OK) for place in places)


def _is_writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def main() -> None:
    if lack := what_is_lacking():
        result = {"verdict": "error", "cause": "UnsupportedImage", "reason": f"the image {lack}"}
        print(f"error: {result['reason']}")
        if "--termination-log" in sys.argv:
            Path(sys.argv[sys.argv.index("--termination-log") + 1]).write_text(json.dumps(result))
        sys.exit(3)
    # The Hub's library reads these as it is imported.
    for name in in_the_way(os.environ):
        print(f"ignoring the image's {name}={os.environ.pop(name)}", flush=True)
    runpy.run_module("gpuvet_canary", run_name="__main__")


if __name__ == "__main__":
    main()
