"""Judging how surprised a model is by plain English. That takes no skill at following instructions."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from gpuvet.records.causes import Cause
from gpuvet_canary.judge.limits import Figure, Measurement
from gpuvet_canary.judge.scores import WORST_TOKEN_NATS
from gpuvet_canary.judge.verdict import Finding, Miss, garbage

FIXED_TEXT = (
    "The village stands at the foot of a hill, where a small river runs down to the sea. Most of the "
    "people who live there work on the farms or on the fishing boats. In the morning the baker opens his "
    "shop before the sun comes up, and the smell of fresh bread fills the street. The children walk to "
    "school together, and on the way they stop at the bridge to look at the water. There is a market "
    "every Saturday, where you can buy eggs, cheese, fruit and vegetables. In the summer the days are "
    "long and warm, and many visitors come from the city to spend a week by the beach. In the winter it "
    "gets dark early, the wind is cold, and most people stay at home by the fire. Last year a storm "
    "damaged the roof of the old church, and everyone gave some money to help repair it. The work took "
    "three months. When it was finished, they held a party in the square, with music and dancing that "
    "went on until late at night."
)

CHAT_REQUEST = "Describe life in a small village by the sea."
"""The text can be scored as the reply to this. Some chat models are lost outside their template."""

FLUENT_NATS = 5.0
"""A model that is at home with the text spends about half of this. A worse score gets a closer look."""

WORD_ORDER_NATS = 1.0
"""The least that a model must gain from the order of the words. One that knows only how common each word
is beats chance by far, and gains nothing."""

NEAR_RANDOM_NATS = 9.0
"""A blind guess among 32,000 tokens costs 10.4. The limit is close to that, because some heavily tuned
chat models are healthy and still score bare text badly."""

NOT_A_NUMBER = garbage("computed NaN instead of probabilities", cause=Cause.NOT_A_NUMBER)
NOT_A_SCORE = replace(NOT_A_NUMBER, miss=Miss.SCORES)
"""The same in a text that was scored, and not written."""
LOGITS = Finding("skipped", "the server gives logits, not log-probabilities")

FAR_WORSE_NATS = 2.0
"""What comes before a text changes a healthy model's scores too, so this is no tolerance for rounding."""

_ALWAYS_ALLOWED_NATS = 0.5
"""For a model whose early score is itself close to the limit for a random one."""


def has_nan(logprobs: Sequence[float]) -> bool:
    return any(map(math.isnan, logprobs))


def are_logits(logprobs: Sequence[float]) -> bool:
    return any(logprob > 1e-3 for logprob in logprobs)


def changes(one: Sequence[float], other: Sequence[float]) -> list[float]:
    """How far each token's log-probability moved."""
    floor = -WORST_TOKEN_NATS
    return [abs(max(a, floor) - max(b, floor)) for a, b in zip(one, other, strict=True)]


def nats(logprobs: Sequence[float]) -> float:
    """What the average token cost."""
    return round(fmean(min(-logprob, WORST_TOKEN_NATS) for logprob in logprobs), 2)


def judge_fixed_text(logprobs: Sequence[float], backwards: Sequence[float] = ()) -> Measurement:
    """`backwards` are the scores of the same tokens in reverse order, where they were taken."""
    if has_nan(logprobs) or has_nan(backwards):
        return NOT_A_SCORE
    if are_logits(logprobs):
        return LOGITS
    figure, limit = nats(logprobs), NEAR_RANDOM_NATS
    if backwards:
        limit = min(limit, round(nats(backwards) - WORD_ORDER_NATS, 2))
    baseline = "chance" if figure > NEAR_RANDOM_NATS else "the same words backwards"
    over = f"predicted plain English little better than {baseline}, at {figure} nats a token"
    return Figure(figure, limit, f"predicted plain English at {figure} nats a token", over, Cause.GIBBERISH)


def judge_shared_score(logprobs: Sequence[float], pinned: Sequence[float]) -> Figure:
    """Where the reference finds the text as hard, the model is the cause, and not the node."""
    figure = nats(logprobs)
    return Figure(
        figure,
        lambda tolerances: round(nats(pinned) + tolerances.fingerprint, 2),
        f"predicted plain English as its reference does, at {figure} nats a token",
        f"predicted plain English worse than its reference, at {figure} nats a token",
    )


def judge_late_text(early: Sequence[float], late: Sequence[float], situation: str) -> Measurement:
    """The text at the end of a long prompt, against the same tokens at the start of a short one."""
    if has_nan(late):
        return NOT_A_SCORE
    usual, figure = nats(early), nats(late)
    limit = round(max(min(usual + FAR_WORSE_NATS, NEAR_RANDOM_NATS), usual + _ALWAYS_ALLOWED_NATS), 2)
    over = f"predicted plain English at {figure} nats a token {situation}, and at {usual} without it"
    return Figure(figure, limit, f"predicted plain English {situation}", over)
