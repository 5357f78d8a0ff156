"""The fingerprint layer: the scores of the fixed text against a pinned reference."""

from collections.abc import Iterator
from functools import partial

from gpuvet.records.causes import Cause
from gpuvet_canary.engines.openai.client import Unsupported
from gpuvet_canary.judge.fingerprint import judge_fingerprint, judge_new_readings, judge_readings
from gpuvet_canary.judge.reference import Reference
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.runner import Check, confirmed
from gpuvet_canary.probes.subject import Subject


def check_tokenizer(subject: Subject) -> None:
    """Raises BadInput before any probe, so that a reference for something else never ends in `fail`."""
    if subject.reference and subject.fixed_tokens:
        subject.reference.check_tokens(subject.fixed_tokens[1:])


def checks(subject: Subject) -> Iterator[Check]:
    yield from one_reading(subject)
    if subject.reference:
        yield Check(
            "fine-fingerprint", partial(confirmed, partial(_compare_finely, subject, subject.reference))
        )


def one_reading(subject: Subject) -> Iterator[Check]:
    yield Check("fingerprint", partial(confirmed, partial(_compare, subject)))


def for_saving(subject: Subject) -> Iterator[Check]:
    yield Check("readings", partial(_read_for_saving, subject))


def uncompared(why: object) -> Finding:
    """Whoever pins a reference has asked for the comparison, so there is no pass without it."""
    detail = f"the pinned reference could not be compared: {why}. Remove it, or let the server score prompts"
    return Finding("skipped", detail, Cause.INCONCLUSIVE)


def _read_for_saving(subject: Subject) -> Finding:
    readings = subject.readings(in_chat=subject.reads_best_in_chat)
    return judge_new_readings(readings, subject.best_reading().logprobs)


def _compare(subject: Subject, attempt: int) -> Finding:
    if subject.reference is None:
        raise Unsupported("no reference is pinned")
    try:
        scores = subject.reading(in_chat=bool(subject.reference.in_chat), again=attempt > 0)
    except Unsupported as reason:
        return uncompared(reason)
    subject.reference.check_tokens(scores.tokens)
    finding = judge_fingerprint(scores.logprobs, subject.reference, subject.tolerances())
    return uncompared(finding.detail) if finding.outcome == "skipped" else finding


def _compare_finely(subject: Subject, reference: Reference, attempt: int) -> Finding:
    if reference.halves is None:
        raise Unsupported("the reference holds one reading only")
    if not (readings := subject.readings(again=attempt > 0, in_chat=bool(reference.in_chat))):
        raise Unsupported("the server does not tokenize")
    return judge_readings(readings, reference.halves, subject.tolerances())
