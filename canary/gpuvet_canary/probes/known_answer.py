"""Questions that any working model gets right, and a text that it finds plain."""

from contextlib import suppress
from statistics import fmean

from gpuvet.records.causes import Cause
from gpuvet.records.result import Cost
from gpuvet_canary.engines.openai.client import Unsupported, WritesNoText
from gpuvet_canary.judge.answers import (
    CAPITAL,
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
    NOT_A_NUMBER,
    changes,
    has_nan,
    judge_fixed_text,
    judge_shared_score,
    nats,
)
from gpuvet_canary.judge.limits import Figure, Measurement
from gpuvet_canary.judge.scores import Scores
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.session import Session

PROBE = "known-answer"

# Gibberish shows within the first limit, so only a coherent reply that needs more pays for another.
FIRST_TOKENS = 32
THINKING_TOKENS = 96
RUNAWAY_TOKENS = 512
OWN_PROMPT_TOKENS = 64
MOST_TOKENS = 1024
BRIEF_TOKENS = 16

_BRIEF_THOUGHT_TOKENS = 48
_BRIEF_OWN_PROMPT_TOKENS = 40
_ASSUMED_BYTES_A_TOKEN = 2
_TERSE_CHARACTERS = 40


def read_fixed_text(session: Session, attempt: int) -> Measurement:
    session.fixed_text(again=attempt > 0)
    best = session.best_reading()
    backwards: tuple[float, ...] = ()
    if FLUENT_NATS < nats(best.logprobs) <= NEAR_RANDOM_NATS and session.fixed_tokens:
        opening = session.frame() or session.fixed_tokens[:1]
        backwards = session.client.score(opening + best.tokens[::-1]).logprobs[-len(best.tokens) :]
    measured = judge_fixed_text(best.logprobs, backwards)
    if isinstance(measured, Figure) and session.reference and session.judge(measured).outcome == "fail":
        with suppress(Unsupported):
            alike = session.reading(in_chat=bool(session.reference.in_chat))
            shared = judge_shared_score(alike.logprobs, session.reference.logprobs)
            return shared if session.judge(shared).outcome == "pass" else measured
    return measured


def ask(session: Session, _attempt: int, question: Question = CAPITAL) -> Finding:
    if session.occasion.budget:
        return _ask_within_a_budget(session, question)
    limit = FIRST_TOKENS if question.one_word else OWN_PROMPT_TOKENS
    try:
        reply = session.client.chat(question.prompt, max_tokens=limit).reply
    except Unsupported:
        return _continuation(session, question, BRIEF_TOKENS if question.one_word else OWN_PROMPT_TOKENS)
    if needs_more_room(question, reply):
        limit = _more_room(session, question, thinking=is_thinking(reply))
        reply = session.client.chat(question.prompt, max_tokens=limit).reply
    finding = judge_answer(question, reply)
    if question.one_word and finding.cause == Cause.WRONG_ANSWER and _may_not_know(session):
        session.learn(lacks_the_answer=True)
        detail = (
            "it reads English well and answered the built-in question wrongly, which may be the model's "
            "doing. Give it a question that it can answer in spec.prompts"
        )
        return Finding("skipped", detail, Cause.INCONCLUSIVE, finding.output)
    return finding


def _may_not_know(session: Session) -> bool:
    if session.knows_the_answer or (session.reference and PROBE in session.reference.passed):
        return False
    return session.can_score() and nats(session.best_reading().logprobs) <= FLUENT_NATS


def _more_room(session: Session, question: Question, *, thinking: bool) -> int:
    if not question.one_word:
        return MOST_TOKENS
    if not thinking:
        return RUNAWAY_TOKENS
    # A long thought is worth its GPU time only where no score can judge the model instead.
    return THINKING_TOKENS if session.can_score() else MOST_TOKENS


def ask_again(session: Session, _attempt: int) -> Finding:
    question, limit = questions(session.spec.prompts)[0], BRIEF_TOKENS
    if session.client.server.transport.rank:
        # The further ranks share what the first has left.
        limit = max(1, min(limit, session.spare_steps))
    try:
        finding = judge_brief_answer(question, session.client.chat(question.prompt, max_tokens=limit).reply)
    except Unsupported:
        return _continuation(session, question, limit)
    session.learn(is_terse=finding.outcome == "pass" and len(finding.output) <= _TERSE_CHARACTERS)
    return finding


def brief_cost(session: Session, question: Question) -> Cost:
    """What `question` takes within a budget. Its length is only estimated where nothing needs it."""
    length = len(session.client.tokenize(question.prompt)) if session.occasion.budget else 0
    length = length or len(question.prompt.encode(errors="replace")) // _ASSUMED_BYTES_A_TOKEN
    return Cost(prompt_tokens=length, decode_steps=_brief_tokens(session, question))


def _brief_tokens(session: Session, question: Question) -> int:
    if not question.one_word:
        return _BRIEF_OWN_PROMPT_TOKENS
    return BRIEF_TOKENS if session.learned.is_terse else _BRIEF_THOUGHT_TOKENS


def _ask_within_a_budget(session: Session, question: Question) -> Finding:
    limit = _brief_tokens(session, question)
    try:
        # NaN shows in the reply's own log-probabilities.
        answer = session.client.chat(question.prompt, max_tokens=limit, scored=session.learned.gives_scores)
    except Unsupported:
        return _continuation(session, question, limit)
    if has_nan(answer.decoded.logprobs):
        return NOT_A_NUMBER
    _note_drift(session, question, answer.decoded)
    finding = judge_brief_answer(question, answer.reply)
    was_terse = question.one_word and session.learned.is_terse
    if finding.outcome == "skipped" and answer.reply.content.strip() and was_terse:
        # The token limit does not excuse an engine that used to answer well within it.
        return judge_answer(question, answer.reply)
    return finding


def _note_drift(session: Session, question: Question, scores: Scores) -> None:
    if scores.tokens:
        session.learn(first_answers={question.prompt: scores} | session.learned.first_answers)
        if (first := session.learned.first_answers[question.prompt]).tokens == scores.tokens:
            session.drift = fmean(changes(first.logprobs, scores.logprobs))


def _continuation(session: Session, question: Question, limit: int) -> Finding:
    try:
        return judge_continuation(question, session.client.complete(question.lead_in, max_tokens=limit).reply)
    except WritesNoText:
        session.learn(writes_text=False)
        raise
