"""A folder or a Hub repository as the decisions see it, and the size of the weights that vLLM would load."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from fnmatch import fnmatchcase

from gpuvet.base.errors import BadInput
from gpuvet.base.schema import Json, mapping

_TOKENIZER_PREFIXES = ("tokenizer.", "vocab.", "tekken.", "tiktoken.", "spiece.")
# vLLM loads the first kind that is present and, where that kind has an index, only the files in it.
_KINDS = (
    ("consolidated*.safetensors", "consolidated.safetensors.index.json"),
    ("*.safetensors", "model.safetensors.index.json"),
    ("*.bin", "pytorch_model.bin.index.json"),
    ("*.pt", ""),
)
_TRAINING_STATE = ("training_args.bin", "optimizer.bin", "optimizer.pt", "scheduler.pt", "scaler.pt")
_LFS_POINTER_BYTES = 1024
_MOST_BYTES = 2**53


@dataclass(frozen=True)
class Files:
    name: str
    sizes: Mapping[str, int | None]
    """The files at its top level, and the GGUF files below it."""
    read: Callable[[str], Json]
    commit: str | None = None
    committed_at: datetime | None = None

    @property
    def has_tokenizer(self) -> bool:
        return any(name.startswith(_TOKENIZER_PREFIXES) or name.endswith(".tiktoken") for name in self.sizes)


def has_weights(files: Files) -> bool:
    return any(_named(files, pattern) or index in files.sizes for pattern, index in _KINDS)


def weights_bytes(files: Files) -> int | None:
    kinds = [kind for kind in _KINDS if _named(files, kind[0])] or [k for k in _KINDS if k[1] in files.sizes]
    if not kinds:
        return None
    pattern, index_name = kinds[0]
    names = _named(files, pattern)
    try:
        index = files.read(index_name) if index_name in files.sizes else {}
    except BadInput:
        # A very large model's index is over the size limit, and an unknown size refuses nothing.
        return total_bytes(files, names) if len(names) == 1 else None
    shards = {str(shard) for shard in mapping(index.get("weight_map")).values()}
    if names and shards and names.isdisjoint(shards):
        # The index was copied from the checkpoint that this one was made of.
        return total_bytes(files, names) if len(names) == 1 else None
    measured = total_bytes(files, names & shards if shards else names)
    is_whole = shards <= names and (measured or 0) > _LFS_POINTER_BYTES * len(names)
    return measured if is_whole else _stated_bytes(index) or measured


def total_bytes(files: Files, names: set[str]) -> int | None:
    sizes = [files.sizes[name] for name in names]
    return None if None in sizes else _plausible(sum(filter(None, sizes)))


def _named(files: Files, pattern: str) -> set[str]:
    return {
        n for n in files.sizes if "/" not in n and fnmatchcase(n, pattern) and not n.endswith(_TRAINING_STATE)
    }


def _stated_bytes(index: Json) -> int | None:
    size = mapping(index.get("metadata")).get("total_size")
    if isinstance(size, str) and size.isdecimal() and len(size) < 20:
        size = int(size)
    return _plausible(size)


def _plausible(size: object) -> int | None:
    if isinstance(size, bool) or not isinstance(size, int | float):
        return None
    return int(size) if 1 <= size < _MOST_BYTES else None
