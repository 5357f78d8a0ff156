"""Choosing GGUF files by their names. Nothing here looks at a disk or the network.

The plugin's own choice is a loose glob that can take a vision projector, another quantization or half of
the shards. This one is exact, or an error.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice

from gpuvet.base.errors import BadInput
from gpuvet.base.text import shorten, some
from gpuvet.models.files import Files

SUFFIX = ".gguf"

_SHARD = re.compile(r"(.*)-([0-9]{1,6})-of-([0-9]{1,6})\.gguf", re.DOTALL)
_QUANT = re.compile(
    r"(?<![A-Z0-9])((?:UD-)?(?:[IT]?Q[0-9](?:_(?:[0-9]+|[A-Z]{1,3}))*|B?F16|FP16|F32|(?:MX|NV)FP4(?:_MOE)?))"
    r"(?![A-Z0-9])"
)
_MOST_NAMED = 40
_MOST_MISSING = 3


@dataclass
class GgufModel:
    """One file, or the shards of one."""

    stem: str
    total: int | None = None
    """How many shards it has, by their names."""
    shards: dict[int, str] = field(default_factory=dict)

    @property
    def files(self) -> list[str]:
        return [name for _, name in sorted(self.shards.items())]

    @property
    def quant(self) -> str | None:
        """In capitals, the only spelling that the plugin takes, whatever the file's own is."""
        found = _QUANT.findall(self.stem.upper())
        return found[-1] if found else None

    def has_quant(self, quant: str) -> bool:
        prefix, _, rest = quant.rpartition("-")
        is_custom = bool(prefix) and rest == self.quant and self.stem.endswith(f"-{quant}")
        return quant == self.quant or is_custom

    def missing(self) -> list[str]:
        """The first few shards that are absent."""
        match = _SHARD.fullmatch(self.files[0])
        if not match:
            return []
        absent = (number for number in range(1, int(match[3]) + 1) if number not in self.shards)
        return [
            f"{self.stem}-{number:0{len(match[2])}d}-of-{match[3]}{SUFFIX}"
            for number in islice(absent, _MOST_MISSING)
        ]


def is_projector(name: str) -> bool:
    return "mmproj" in name.rpartition("/")[2].lower()


def models_among(names: Iterable[str]) -> list[GgufModel]:
    found: dict[tuple[str, int | None], GgufModel] = {}
    for name in sorted(name for name in names if name.endswith(SUFFIX) and not is_projector(name)):
        match = _SHARD.fullmatch(name)
        key = (match[1], int(match[3])) if match else (name.removesuffix(SUFFIX), None)
        found.setdefault(key, GgufModel(*key)).shards[int(match[2]) if match else 1] = name
    return list(found.values())


def resolve(place: str, names: Iterable[str], wanted: str) -> GgufModel:
    """`wanted` is a quantization, or the name of a file, which stands for all of its shards."""
    models = models_among(names)
    if not wanted.endswith(SUFFIX):
        matching = [model for model in models if model.has_quant(wanted)]
    elif is_projector(wanted):
        raise BadInput(f"{wanted} is a vision projector, and no model; {place} has {choices(models)}")
    else:
        matching = [model for model in models if wanted in model.files]
    if not matching:
        cased = next((m.quant for m in models if m.quant == wanted.upper()), None)
        hint = f" (letter case counts: write {cased})" if cased else ""
        raise BadInput(f"{place} has no {shorten(wanted, 80)}{hint}; it has {choices(models)}")
    model = _the_one(place, wanted, matching)
    if missing := model.missing():
        raise BadInput(
            f"{place} has {len(model.shards)} of the {model.total} shards of {wanted}, and lacks "
            f"{', '.join(missing)}",
            fix="add them, or choose another quantization",
        )
    return model


def choices(models: Iterable[GgufModel]) -> str:
    names = sorted({model.quant or shorten(model.files[0], 80) for model in models})
    return some(names, _MOST_NAMED) or "no GGUF model"


def plugins_choice(names: Iterable[str], quant: str, *, on_hub: bool) -> str | None:
    """The file that vllm-gguf-plugin 0.0.5 would load for `PLACE:QUANT`, left to itself."""
    starts, spellings = (".-", (quant.upper(), quant.lower())) if on_hub else ("-", (quant,))
    patterns = [f"*{start}{q}{end}{SUFFIX}" for start in starts for q in spellings for end in ("", "-*")]
    found = (name for name in names if "/" not in name and any(fnmatchcase(name, p) for p in patterns))
    return min(found, key=lambda name: (name.count("-"), name), default=None)


def _the_one(place: str, wanted: str, models: list[GgufModel]) -> GgufModel:
    """A repository may hold one model both whole and split, or beside a variant such as `-imat`."""
    models = [model for model in models if model.stem.upper().endswith(wanted.upper())] or models
    if len({model.stem.rpartition("/")[2] for model in models}) > 1:
        listed = ", ".join(model.files[0] for model in models[:_MOST_NAMED])
        raise BadInput(
            f"{place} has several models in {wanted} ({listed})", fix=f"name one as {place}/FILE.gguf"
        )
    return min(models, key=lambda model: (bool(model.missing()), model.stem.count("/"), model.total or 0))


@dataclass(frozen=True)
class GgufLayout:
    """Where the three parts of a GGUF model come from: its weights, its config.json and its tokenizer."""

    files: Files
    wanted: str
    """A quantization or a file's name, as it was given."""
    model: GgufModel
    config_files: Files | None
    """None where they are on a disk that the reader does not have."""
    names_a_tokenizer: bool

    def gap(self) -> str | None:
        """What vLLM would look for in vain."""
        if (place := self.config_files) is None:
            return None
        original = "the Hub id of the model that it was made from"
        if "config.json" not in place.sizes:
            return f"{place.name} has no config.json, which vLLM needs; set hfConfigPath to {original}"
        if not (self.names_a_tokenizer or place.has_tokenizer):
            return f"{place.name} has no tokenizer, which vLLM needs; set `tokenizer` to {original}"
        return None

    def wrong_choice(self) -> str | None:
        """A warning for production, which has no canary to choose its file."""
        if self.wanted.endswith(SUFFIX):
            return None
        choice = plugins_choice(self.files.sizes, self.wanted, on_hub=self.files.commit is not None)
        if choice in self.model.files:
            return None
        return (
            f"for :{self.wanted} the GGUF plugin may load {choice or 'nothing'} instead of "
            f"{self.model.files[0]}, which the canary tests; serve that file by its path"
        )
