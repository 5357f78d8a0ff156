"""Reading the fixed text several times, so that rounding cancels and a fault remains.

An engine rounds one prompt the same way every time. With a few more of its first tokens cut, it rounds
differently, while wrong weights move each score as they did before. The readings are made of the text's own
token ids, so they are the same wherever the text is split the same.
"""

from collections.abc import Sequence
from statistics import fmean

from gpuvet_canary.judge.fixed_text import changes
from gpuvet_canary.judge.scores import WORST_TOKEN_NATS

CUTS = (3, 6, 9, 12, 15, 18, 21, 24)
"""How many tokens each reading leaves out. Stored references depend on these."""

UNSTEADY_NATS = 1.0
"""A cut changes the scores of the tokens after it a little. This much is a fault, or an erratic model."""

Halves = tuple[tuple[float, ...], tuple[float, ...]]
"""Each token's mean score over four of the readings, and over the rest. They differ by the noise."""


def shortened(tokens: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The first token stays, since many models are lost without the one that opens a text."""
    return [tokens[:1] + tokens[1 + cut :] for cut in CUTS]


def halves_of(readings: Sequence[Sequence[float]]) -> Halves:
    """Of the tokens that every reading holds."""
    count = min(map(len, readings))
    ends = [[max(score, -WORST_TOKEN_NATS) for score in reading[-count:]] for reading in readings]
    # Each half gets short and long cuts, and odd and even lengths.
    return _means(ends[0::4] + ends[3::4]), _means(ends[1::4] + ends[2::4])


def are_steady(readings: Sequence[Sequence[float]], whole: Sequence[float]) -> bool:
    """Whether there are readings, and each is near enough to that of the `whole` text to be pinned."""
    moves = [fmean(changes(reading, whole[-len(reading) :])) for reading in readings]
    return bool(moves) and max(moves) <= UNSTEADY_NATS


def _means(readings: Sequence[Sequence[float]]) -> tuple[float, ...]:
    return tuple(map(fmean, zip(*readings, strict=True)))
