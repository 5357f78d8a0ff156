"""The tensors of a checkpoint's safetensors files. They are read and never mapped, so none stays resident."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from transformers.utils import cached_file

_DTYPES = {
    "F64": "float64",
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "uint8",
    "I64": "int64",
    "I32": "int32",
    "I16": "int16",
    "I8": "int8",
    "U8": "uint8",
    "BOOL": "bool",
}
_LONGEST_HEADER = 100_000_000


class UnreadableError(Exception):
    """The files do not say beyond doubt what the weights are."""


@dataclass(frozen=True)
class Stored:
    name: str
    path: str
    offset: int
    kind: str
    """Its type, as safetensors spells it."""
    shape: tuple[int, ...]

    @property
    def dtype(self) -> Any:
        if self.kind not in _DTYPES:
            raise UnreadableError(f"{self.name} has the type {self.kind}")
        return getattr(torch, _DTYPES[self.kind])

    def at(self, index: int) -> "Stored":
        return replace(self.rows(index, index + 1), shape=self.shape[1:])

    def rows(self, start: int, stop: int) -> "Stored":
        skipped = start * math.prod(self.shape[1:]) * self.dtype.itemsize
        count = min(stop, self.shape[0]) - start
        return replace(self, offset=self.offset + skipped, shape=(count, *self.shape[1:]))

    def read(self) -> Any:
        raw = torch.empty(math.prod(self.shape) * self.dtype.itemsize, dtype=torch.uint8)
        with Path(self.path).open("rb") as file:
            file.seek(self.offset)
            if file.readinto(raw.numpy()) != len(raw):
                raise UnreadableError(f"{Path(self.path).name} ends inside {self.name}")
        return raw.view(self.dtype).reshape(self.shape)


def find(source: dict[str, Any], name: str) -> str | None:
    """The path of one file of a folder or of a Hub repository, which is downloaded if need be."""
    place, revision = source["pretrained_model_name_or_path"], source["revision"]
    path: str | None = cached_file(
        place, name, revision=revision, _raise_exceptions_for_missing_entries=False
    )
    return path


def read_json(source: dict[str, Any], name: str) -> Any:
    """Empty where there is no such file."""
    path = find(source, name)
    return json.loads(Path(path).read_bytes()) if path else {}


def stored_tensors(source: dict[str, Any]) -> dict[str, Stored]:
    """Empty where the weights are not in safetensors files."""
    shards = sorted(set(read_json(source, "model.safetensors.index.json").get("weight_map", {}).values()))
    tensors: dict[str, Stored] = {}
    for name in shards or ["model.safetensors"]:
        if path := find(source, name):
            tensors |= _header(path)
        elif shards:
            raise UnreadableError(f"{name} is missing")
    return tensors


def _header(path: str) -> dict[str, Stored]:
    with Path(path).open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        try:
            entries = json.loads(file.read(length if length < _LONGEST_HEADER else 0))
        except ValueError:
            raise UnreadableError(f"{Path(path).name} is not a safetensors file") from None
    entries.pop("__metadata__", None)
    start = 8 + length
    if any(start + entry["data_offsets"][1] > Path(path).stat().st_size for entry in entries.values()):
        raise UnreadableError(f"{Path(path).name} is cut short")
    return {name: _stored(name, path, start, entry) for name, entry in entries.items()}


def _stored(name: str, path: str, start: int, entry: dict[str, Any]) -> Stored:
    first, end = entry["data_offsets"]
    stored = Stored(name, path, start + first, entry["dtype"], tuple(entry["shape"]))
    if stored.kind in _DTYPES and math.prod(stored.shape) * stored.dtype.itemsize != end - first:
        raise UnreadableError(f"{name} has {end - first:,} bytes, which do not go with its shape and type")
    return stored
