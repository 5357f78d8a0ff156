"""Judging the engine against itself: the same tokens, as decode scored them and as prefill alone does."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from statistics import fmean

from gpuvet_canary.judge.fixed_text import NOT_A_NUMBER, NOT_A_SCORE, changes, has_nan
from gpuvet_canary.judge.limits import Figure, Measurement
from gpuvet_canary.judge.verdict import Finding, Miss

_STEADY_TOKENS = 16
"""A mean over fewer tokens scatters more, so it is scaled down as its standard error grows."""

_STRETCH_TOKENS = 32


def judge_agreement(
    situation: str,
    decoded: Sequence[Sequence[float]],
    rescored: Sequence[Sequence[float]],
    *,
    by_step: bool = False,
) -> Measurement:
    """One list for each request. `situation` completes "disagreed with itself", as "in a batch of 7" does.

    `by_step` also judges each decode step alone, over the requests that were decoded together.
    """
    if any(map(has_nan, decoded)):
        return NOT_A_NUMBER
    if any(map(has_nan, rescored)):
        return NOT_A_SCORE
    if list(map(len, decoded)) != list(map(len, rescored)):
        return Finding("skipped", "the server scored other tokens than it had decoded")
    requests = [changes(one, other) for one, other in zip(decoded, rescored, strict=True) if one]
    if not requests:
        return Finding("skipped", "the model wrote nothing to score again")
    # A corrupt request, or an error that builds up towards the end of one, must not be averaged away.
    everything = [change for request in requests for change in request]
    stretches = [r[at : at + _STRETCH_TOKENS] for r in requests for at in range(0, len(r), _STRETCH_TOKENS)]
    if by_step:
        steps = [[change for change in step if change is not None] for step in zip_longest(*requests)]
        stretches = [*requests, *steps]
    # Nor must one corrupt token count for less in a long reply than in a short one.
    one_token = max(everything) / _STEADY_TOKENS
    figure = round(max(one_token, *map(_steadied_mean, (*stretches, everything))), 3)
    over = f"disagreed with itself {situation}, by {figure} nats a token"
    return Figure(
        figure,
        lambda tolerances: tolerances.agreement,
        f"agreed with itself {situation}",
        over,
        miss=Miss.SCORES,
    )


def _steadied_mean(values: Sequence[float]) -> float:
    return fmean(values) * math.sqrt(min(1, len(values) / _STEADY_TOKENS))
