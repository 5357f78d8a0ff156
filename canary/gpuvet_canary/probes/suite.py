"""Which probes run on a served model, and in which order."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes import consistency, embedding, fingerprint, known_answer, long_context, ranks, tools
from gpuvet_canary.probes.runner import Check, is_far_off
from gpuvet_canary.probes.subject import Subject
from gpuvet_canary.probes.usage import adapters, batch_sizes, delivery, sampling, turns

MOST_PROMPT_TOKENS = 24_000
MOST_DECODE_STEPS = 400
"""What the standard suite may cost on a pass. GPU minutes are its price."""

_STEPS_AFTER_DECODE = 256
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
    findings: list[Finding] = []
    for check in on_one_rank(subject, saving):
        yield replace(check, run=partial(_noted, check, findings))
    if any(map(is_far_off, findings)):
        yield from consistency.soak(subject)
    yield from ranks.checks(subject, _steps_left(subject))


def on_one_rank(subject: Subject, saving: bool) -> Iterator[Check]:
    yield from known_answer.fixed_text(subject)
    yield from consistency.checks(subject, _steps_left(subject) - _STEPS_AFTER_DECODE)
    for module in (batch_sizes, sampling, delivery, turns, adapters):
        yield from module.checks(subject)
    yield from long_context.checks(subject)
    if subject.spec.suite == "deep":
        yield from long_context.deep_checks(subject)
    yield from tools.checks(subject)
    yield from known_answer.again(subject)
    yield from fingerprint.checks(subject)
    if saving:
        yield from fingerprint.for_saving(subject)


def _noted(check: Check, findings: list[Finding]) -> Finding:
    findings.append(check.run())
    return findings[-1]


def _steps_left(subject: Subject) -> int:
    return MOST_DECODE_STEPS - subject.client.cost.decode_steps
