"""The log-probabilities that an engine gave a run of tokens."""

from dataclasses import dataclass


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

    def steps(self) -> tuple[Step, ...]:
        """There are none without `likeliest`."""
        return tuple(map(Step, self.tokens, self.logprobs, self.likeliest))
