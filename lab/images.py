"""The lab's registry. An image is a search path and an entrypoint on this machine."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpuvet import __version__
from lab.tools import SGLANG_BIN, TOOLS_BIN, VENV_BIN, VLLM_BIN


@dataclass(frozen=True)
class Image:
    """`path` comes before the system's folders in PATH. `build` tells otherwise equal images apart."""

    path: Sequence[Path] = ()
    entrypoint: Sequence[str] = ()
    build: int = 0


SLEEP_IMAGE = "sleep:1"
GPUVET_IMAGE = f"gpuvet:{__version__}"
_VLLM = Image([TOOLS_BIN, VLLM_BIN], ["vllm", "serve"])
_DEFAULTS = {
    GPUVET_IMAGE: Image([VENV_BIN], ["gpuvet"]),
    f"gpuvet-cuda:{__version__}": _VLLM,
    "vllm/vllm-openai:v0.35.0": _VLLM,
    "lmsysorg/sglang:v1.0.1": Image([TOOLS_BIN, SGLANG_BIN]),
    SLEEP_IMAGE: Image(entrypoint=["sleep", "infinity"]),
}


class Registry:
    """Assigning to a tag pushes an image. The digest that the tag had before stays pullable."""

    def __init__(self) -> None:
        self._tags: dict[str, str] = {}
        self._images: dict[str, Image] = {}
        for name, image in _DEFAULTS.items():
            self[name] = image

    def __setitem__(self, name: str, image: Image) -> None:
        repository, tag = _split(name)
        image_id = f"{repository}@sha256:{hashlib.sha256(repr((repository, image)).encode()).hexdigest()}"
        self._images[image_id] = image
        self._tags[f"{repository}:{tag}"] = image_id

    def __getitem__(self, reference: str) -> Image:
        return self._images[self.image_id(reference)]

    def image_id(self, reference: str) -> str:
        """Return `repository@sha256:...`, or raise KeyError."""
        name, _, digest = reference.partition("@")
        repository, tag = _split(name)
        image_id = f"{repository}@{digest}" if digest else self._tags.get(f"{repository}:{tag}")
        if image_id not in self._images:
            raise KeyError(reference)
        return image_id

    def move_tag(self, name: str) -> str:
        """Point the tag at a new digest of an image that behaves the same, and return its id."""
        self[name] = replace(self[name], build=self[name].build + 1)
        return self.image_id(name)


def _split(name: str) -> tuple[str, str]:
    repository, colon, tag = name.rpartition(":")
    return (repository, tag) if colon and "/" not in tag else (name, "latest")
