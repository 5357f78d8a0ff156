"""A folder or a Hub repository, as the decisions see it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime

from gpuvet.base.schema import Json

_TOKENIZER_PREFIXES = ("tokenizer.", "vocab.", "tekken.", "tiktoken.", "spiece.")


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
