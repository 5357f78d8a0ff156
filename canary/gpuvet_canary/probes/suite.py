"""Which probes run on a served model, and in which order."""

from collections.abc import Iterator

from gpuvet_canary.probes import consistency, embedding, fingerprint, known_answer, long_context, ranks, tools
from gpuvet_canary.probes.runner import Check
from gpuvet_canary.probes.subject import Subject

MOST_PROMPT_TOKENS = 24_000
MOST_DECODE_STEPS = 256
"""What the standard suite may cost on a pass. GPU minutes are its price."""

_STEPS_AFTER_DECODE = 112
"""The most that the probes after `decode` take. It gets fewer where the first answer was long."""


def gentle_checks(subject: Subject) -> Iterator[Check]:
    """For a server with real traffic: short requests, one at a time, and none that scores a prompt."""
    subject.forbid_scoring("scoring allocates GPU memory that a live server may need")
    yield from known_answer.answers(subject)
    yield from consistency.one_at_a_time(subject) if subject.writes_text else embedding.checks(subject)


def checks(subject: Subject, *, saving: bool = False) -> Iterator[Check]:
    """Cheapest first. Each probe has run before the next is chosen. `saving` is for a new reference."""
    yield from known_answer.answers(subject)
    if not subject.writes_text:
        yield from embedding.checks(subject)
        return
    ranks.pin_the_first(subject)
    yield from known_answer.fixed_text(subject)
    yield from consistency.checks(subject, _steps_left(subject) - _STEPS_AFTER_DECODE)
    yield from long_context.checks(subject)
    if subject.spec.suite == "deep":
        yield from long_context.deep_checks(subject)
    yield from tools.checks(subject)
    yield from known_answer.again(subject)
    yield from fingerprint.checks(subject)
    if saving:
        yield from fingerprint.for_saving(subject)
    yield from ranks.checks(subject, _steps_left(subject))


def _steps_left(subject: Subject) -> int:
    return MOST_DECODE_STEPS - subject.client.cost.decode_steps
