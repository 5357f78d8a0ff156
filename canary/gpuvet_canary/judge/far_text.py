"""Judging how well a model recalls, at the end of a long prompt, a passage from its start.

A wrong attention window or RoPE scaling leaves text fluent, and decode and prefill in agreement. It shows
only where a token depends on one far back. Copying takes skill, so the reference says how well it goes.
"""

from collections.abc import Sequence

from pydantic import Field

from gpuvet.base.schema import Model
from gpuvet.records.causes import Cause
from gpuvet_canary.judge.fixed_text import NOT_A_NUMBER, has_nan, nats
from gpuvet_canary.judge.verdict import Finding

PASSAGE = (100, 148)
"""Which of the fixed text's tokens are copied. Stored references depend on these three."""
FIRST_AT = 16
"""How many tokens of filler come before the passage."""
SCORED = 32
"""The last of the copy. Those before them show the model that it is one."""

_SLACK_NATS = 0.15
_SLACK_SHARE = 0.5
"""A model that copies only in part varies more with the number that opens each prompt."""


class Recall(Model):
    distance: int = Field(gt=0, description="How many tokens lie between the starts of the two copies.")
    nats: float = Field(ge=0, allow_inf_nan=False, description="What a token of the second one cost.")


def judge_far_text(logprobs: Sequence[float], distance: int, pinned: Recall, tolerance: float) -> Finding:
    """Copying is no harder from nearer by, so `pinned` serves for any `distance` up to its own."""
    if has_nan(logprobs):
        return NOT_A_NUMBER
    figure = nats(logprobs)
    limit = round(pinned.nats * (1 + _SLACK_SHARE) + _SLACK_NATS + tolerance, 2)
    detail = f"recalled a passage from {distance:,} tokens back at {figure} nats a token"
    if figure > limit:
        detail += f", and its reference at {pinned.nats}"
        return Finding("fail", detail, Cause.FINGERPRINT, figure=figure, limit=limit)
    return Finding("pass", detail, figure=figure, limit=limit)
