"""The longest context that an engine accepts for a model, from its config.json.

Engines and their versions differ in the key that they read and in how they scale it, so this is the most
that any of them allows.
"""

from collections.abc import Iterator, Sequence

from gpuvet.base.schema import Json, mapping
from gpuvet.models.kv_cache import positive

_LENGTH_KEYS = (
    *("max_position_embeddings", "model_max_length", "n_positions", "max_target_positions"),
    *("max_seq_len", "max_seq_length", "max_sequence_length", "seq_length", "seq_len"),
)
_ALREADY_SCALED = ("llama3", "longrope", "su")
_LARGEST_FACTOR = 2**20


def longest_context(language: Json, levels: Sequence[Json]) -> int | None:
    """`language` is the language model's own config. None where it leaves the length to a default."""
    if not any(_lengths(language)):
        return None
    stated = max(length for level in (language, *levels) for length in _lengths(level))
    scaled = (_scaled(stated, rope) for level in levels for rope in _ropes(level))
    return positive(max((stated, *scaled)))


def _lengths(config: Json) -> Iterator[int]:
    return filter(None, (positive(config.get(key)) for key in _LENGTH_KEYS))


def _ropes(config: Json) -> Iterator[Json]:
    for key in ("rope_scaling", "rope_parameters"):
        # Each kind of layer may have its own.
        yield from map(mapping, (config.get(key), *mapping(config.get(key)).values()))


def _scaled(stated: int, rope: Json) -> int:
    kind, factor = rope.get("rope_type", rope.get("type")), rope.get("factor")
    if kind in _ALREADY_SCALED or not isinstance(factor, int | float) or not 1 < factor < _LARGEST_FACTOR:
        return stated
    original = positive(rope.get("original_max_position_embeddings")) if kind == "yarn" else None
    return int((original or stated) * factor)
