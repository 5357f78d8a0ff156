"""The log-probabilities that an engine gave a run of tokens, and which of them a miss rests on."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

WORST_TOKEN_NATS = 20.0
"""vLLM reports an impossible token as -9999, and one of those must not decide the mean."""

_MOST_RECOVERY_NATS = 1.0
_MOST_RECOVERY_SHARE = 0.25


@dataclass(frozen=True)
class Step:
    token: int
    logprob: float
    likeliest: tuple[float, ...]
    """The best scores of this step, the best first."""


@dataclass(frozen=True)
class Scores:
    tokens: tuple[int, ...] = ()
    logprobs: tuple[float, ...] = ()
    likeliest: tuple[tuple[float, ...], ...] = ()
    """The best scores at each decode step, the best first, where the server lists them."""
    before: tuple[int, ...] | None = None
    """For the scores of a prompt, the tokens before these, if they are known. None for generated tokens."""

    def steps(self) -> tuple[Step, ...]:
        """There are none without `likeliest`."""
        return tuple(map(Step, self.tokens, self.logprobs, self.likeliest))

    def part(self, start: int, stop: int | None = None) -> "Scores":
        """As a slice is taken."""
        before = self.before and self.before + self.tokens[:start]
        return Scores(self.tokens[start:stop], self.logprobs[start:stop], self.likeliest[start:stop], before)


@dataclass(frozen=True)
class Doubt:
    """One score of a prompt, and the score that it was compared with."""

    scores: Scores
    at: int
    due: float

    @property
    def token(self) -> int:
        return self.scores.tokens[self.at]

    @property
    def read(self) -> float:
        return self.scores.logprobs[self.at]

    @property
    def length(self) -> int:
        return len(self.scores.before or ()) + self.at

    @property
    def prefix(self) -> tuple[int, ...]:
        return (self.scores.before or ()) + self.scores.tokens[: self.at]

    def distance(self, score: float) -> float:
        if math.isnan(score):
            return WORST_TOKEN_NATS
        return abs(max(score, -WORST_TOKEN_NATS) - max(self.due, -WORST_TOKEN_NATS))


def doubts_in(scores: Scores, due: Iterable[float]) -> list[Doubt]:
    """There are none in the scores of generated tokens, which are what users get."""
    places = range(0 if scores.before is None else len(scores.logprobs))
    return [Doubt(scores, at, score) for at, score in zip(places, due, strict=False)]


def worst_of(doubts: Iterable[Doubt], count: int) -> list[Doubt]:
    return heapq.nlargest(count, doubts, key=lambda doubt: doubt.distance(doubt.read))


def is_borne_out(doubts: Sequence[Doubt], generated: Sequence[float]) -> bool:
    """Whether the same tokens, when generated, are about as far from what was due.

    Each counts by its own miss, since the lesser ones may be rounding, which comes out differently each time.
    """
    misses = [doubt.distance(doubt.read) for doubt in doubts]
    if not (weight := sum(misses)):
        return True
    after = (doubt.distance(score) for doubt, score in zip(doubts, generated, strict=True))
    recovery = sum(miss * (miss - left) for miss, left in zip(misses, after, strict=True)) / weight
    usual_miss = sum(miss * miss for miss in misses) / weight
    return recovery <= min(_MOST_RECOVERY_NATS, _MOST_RECOVERY_SHARE * usual_miss)
