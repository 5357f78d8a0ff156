"""An operator's `allow`: one of the two ways to be eligible without a pass. It always expires."""

from datetime import datetime, timedelta

from pydantic import AwareDatetime, Field, ValidationError

from gpuvet.base.schema import Model
from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node

LONGEST = timedelta(days=30)
_CLOCK_SKEW = timedelta(hours=1)


class Allowance(Model):
    until: AwareDatetime = Field(description="When it ends.")
    reason: str = Field(min_length=1, max_length=500, description="As the operator gave it.")


def allowance_on(node: Node, preset: str, now: datetime) -> Allowance | None:
    text = node.annotations.get(keys.ALLOW_PREFIX + preset)
    return None if text is None else allowance_in(text, now)


def allowance_in(annotation: str | bytes, now: datetime) -> Allowance | None:
    """An annotation that lacks a reason, or an expiry within LONGEST, allows nothing."""
    try:
        allowance = Allowance.model_validate_json(annotation)
    except ValidationError:
        return None
    return allowance if now < allowance.until <= now + LONGEST + _CLOCK_SKEW else None
