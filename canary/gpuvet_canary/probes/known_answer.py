"""The known-answer layer: questions that any working model gets right, and a text that it finds plain."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from gpuvet.records.causes import Cause
from gpuvet_canary.engines.openai.client import Unsupported, WritesNoText
from gpuvet_canary.judge.answers import (
    Question,
    is_thinking,
    judge_answer,
    judge_brief_answer,
    judge_continuation,
    needs_more_room,
    questions,
)
from gpuvet_canary.judge.fixed_text import (
    FLUENT_NATS,
    NEAR_RANDOM_NATS,
    judge_fixed_text,
    judge_shared_score,
    nats,
)
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.runner import Check, confirmed
from gpuvet_canary.probes.subject import Subject

PROBE = "known-answer"

# Gibberish shows within the first limit, so only a coherent reply that needs more pays for another.
FIRST_TOKENS = 32
THINKING_TOKENS = 96
RUNAWAY_TOKENS = 512
OWN_PROMPT_TOKENS = 64
MOST_TOKENS = 1024
BRIEF_TOKENS = 16


def answers(subject: Subject) -> Iterator[Check]:
    for name, question in named_questions(subject):
        yield Check(name, partial(_ask, subject, question), essential=True)


def named_questions(subject: Subject) -> list[tuple[str, Question]]:
    """Each question, after the name of its probe."""
    asked = questions(subject.spec.prompts)
    return [(f"known-answer-{n}" if len(asked) > 1 else "known-answer", q) for n, q in enumerate(asked, 1)]


def fixed_text(subject: Subject) -> Iterator[Check]:
    yield Check("fixed-text", partial(confirmed, partial(_read, subject)))


def again(subject: Subject, limit: int = BRIEF_TOKENS) -> Iterator[Check]:
    """Some faults leave the engine's state corrupt for every later request."""
    if not subject.lacks_the_answer:
        yield Check("asked-again", partial(_ask_briefly, subject, questions(subject.spec.prompts)[0], limit))


def _read(subject: Subject, attempt: int) -> Finding:
    subject.fixed_text(again=attempt > 0)
    best = subject.best_reading()
    backwards: tuple[float, ...] = ()
    if FLUENT_NATS < nats(best.logprobs) <= NEAR_RANDOM_NATS and subject.fixed_tokens:
        opening = subject.frame() or subject.fixed_tokens[:1]
        backwards = subject.client.score(opening + best.tokens[::-1]).logprobs[-len(best.tokens) :]
    finding = judge_fixed_text(best.logprobs, backwards)
    if finding.outcome == "fail" and finding.figure and subject.reference:
        tolerance = subject.tolerances().fingerprint
        with suppress(Unsupported):
            alike = subject.reading(in_chat=bool(subject.reference.in_chat))
            return judge_shared_score(alike.logprobs, subject.reference.logprobs, tolerance) or finding
    return finding


def _ask(subject: Subject, question: Question) -> Finding:
    limit = FIRST_TOKENS if question.one_word else OWN_PROMPT_TOKENS
    try:
        reply = subject.client.chat(question.prompt, max_tokens=limit).reply
    except Unsupported:
        return continuation(subject, question, BRIEF_TOKENS if question.one_word else OWN_PROMPT_TOKENS)
    if needs_more_room(question, reply):
        limit = _more_room(subject, question, thinking=is_thinking(reply))
        reply = subject.client.chat(question.prompt, max_tokens=limit).reply
    finding = judge_answer(question, reply)
    if question.one_word and finding.cause == Cause.WRONG_ANSWER and _may_not_know(subject):
        subject.lacks_the_answer = True
        detail = (
            "it reads English well and answered the built-in question wrongly, which may be the model's "
            "doing. Give it a question that it can answer in spec.prompts"
        )
        return Finding("skipped", detail, Cause.INCONCLUSIVE, finding.output)
    return finding


def _may_not_know(subject: Subject) -> bool:
    if subject.knows_the_answer or (subject.reference and PROBE in subject.reference.passed):
        return False
    return subject.can_score() and nats(subject.best_reading().logprobs) <= FLUENT_NATS


def _more_room(subject: Subject, question: Question, *, thinking: bool) -> int:
    if not question.one_word:
        return MOST_TOKENS
    if not thinking:
        return RUNAWAY_TOKENS
    # A long thought is worth its GPU time only where no score can judge the model instead.
    return THINKING_TOKENS if subject.can_score() else MOST_TOKENS


def _ask_briefly(subject: Subject, question: Question, limit: int) -> Finding:
    try:
        return judge_brief_answer(question, subject.client.chat(question.prompt, max_tokens=limit).reply)
    except Unsupported:
        return continuation(subject, question, limit)


def continuation(subject: Subject, question: Question, limit: int) -> Finding:
    try:
        return judge_continuation(question, subject.client.complete(question.lead_in, max_tokens=limit).reply)
    except WritesNoText:
        subject.writes_text = False
        raise
