"""The little that is asked of an engine that has passed, every interval: a known answer, and some fresh text.

A prefix cache can hide a fault behind what was computed before it began. So the requests carry a fresh
`cache_salt` and, for servers that ignore it, the texts open with a fresh number.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from gpuvet.records.guard import GuardVerdict
from gpuvet_canary.engines.openai.client import Scores, Unsupported
from gpuvet_canary.judge.answers import Question, judge_answer, judge_brief_answer
from gpuvet_canary.judge.fixed_text import NOT_A_NUMBER, changes, has_nan
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes import consistency, embedding, known_answer
from gpuvet_canary.probes.ranks import rank_count
from gpuvet_canary.probes.runner import Check
from gpuvet_canary.probes.subject import Subject

MOST_DECODE_STEPS = 64
MOST_PROMPT_TOKENS = 300

_OWN_PROMPT_STEPS = 40
_THOUGHT_STEPS = MOST_DECODE_STEPS - consistency.FEWEST_DECODE_TOKENS
_FRESH_TEXTS = {
    "decode": (consistency.FEWEST_DECODE_TOKENS, 40),
    "conversation": (consistency.CONVERSATION_TOKENS, 80),
}
"""Decode steps, and at most how many prompt tokens beside the chat template's."""
_ASSUMED_TEMPLATE_TOKENS = 50
_ASSUMED_BYTES_A_TOKEN = 2
_TERSE_CHARACTERS = 40


@dataclass(frozen=True)
class _Priced:
    check: Check
    steps: int
    tokens: int


class LaterChecks:
    """For one run of one engine."""

    def __init__(self) -> None:
        self.drift: float | None = None
        """How far the latest known answer's scores were from its first, in nats a token. Decides nothing."""
        self._first: dict[str, Scores] = {}

    def checks(
        self, subject: Subject, passed: GuardVerdict, turn: int, suspect: str | None
    ) -> Iterator[Check]:
        """Questions and data-parallel ranks take turns. After a bad answer, only `suspect` is asked again."""
        subject.forbid_scoring("no prompt is scored on a live server")
        if (ranks := rank_count(subject.flags)) > 1:
            turn, subject.client.server.transport.rank = divmod(turn, ranks)
        if any(probe.name == "embedding" for probe in passed.probes):
            yield Check("embedding", partial(embedding.rank, subject.client), essential=True)
            return
        offered = self._offered(subject, passed, turn)
        if suspect:
            yield from (priced.check for priced in offered if priced.check.name == suspect)
        else:
            yield from _affordable(offered) or [min(offered, key=lambda priced: priced.tokens).check]

    def _offered(self, subject: Subject, passed: GuardVerdict, turn: int) -> list[_Priced]:
        questions = known_answer.named_questions(subject)
        name, question = questions[turn % len(questions)]
        steps = _steps_for(question, passed)
        template = len(subject.client.chat_opening(".")) or _ASSUMED_TEMPLATE_TOKENS
        length = len(subject.client.tokenize(question.prompt))
        length = length or len(question.prompt.encode(errors="replace")) // _ASSUMED_BYTES_A_TOKEN
        ask = Check(name, partial(self._ask, subject, passed, name, question, steps), essential=True)
        fresh = [
            _Priced(check, _FRESH_TEXTS[check.name][0], template + _FRESH_TEXTS[check.name][1])
            for check in consistency.one_at_a_time(subject)
        ]
        return [_Priced(ask, steps, template + length), *(fresh[::-1] if turn % 2 else fresh)]

    def _ask(
        self, subject: Subject, passed: GuardVerdict, name: str, question: Question, steps: int
    ) -> Finding:
        try:
            # NaN shows in the reply's own log-probabilities. An engine that was scored is known to give them.
            answer = subject.client.chat(question.prompt, max_tokens=steps, scored=passed.sketch is not None)
        except Unsupported:
            return known_answer.continuation(subject, question, steps)
        if has_nan(answer.decoded.logprobs):
            return NOT_A_NUMBER
        self._note_drift(name, answer.decoded)
        finding = judge_brief_answer(question, answer.reply)
        if finding.outcome == "skipped" and answer.reply.content.strip() and _is_terse(question, passed):
            # The token limit does not excuse an engine that used to answer well within it.
            return judge_answer(question, answer.reply)
        return finding

    def _note_drift(self, name: str, scores: Scores) -> None:
        if scores.tokens and (first := self._first.setdefault(name, scores)).tokens == scores.tokens:
            self.drift = fmean(changes(first.logprobs, scores.logprobs))


def _affordable(offered: list[_Priced]) -> list[Check]:
    chosen, steps, tokens = [], MOST_DECODE_STEPS, MOST_PROMPT_TOKENS
    for priced in offered:
        if priced.steps <= steps and priced.tokens <= tokens:
            chosen.append(priced.check)
            steps, tokens = steps - priced.steps, tokens - priced.tokens
    return chosen


def _steps_for(question: Question, passed: GuardVerdict) -> int:
    if not question.one_word:
        return _OWN_PROMPT_STEPS
    return known_answer.BRIEF_TOKENS if _is_terse(question, passed) else _THOUGHT_STEPS


def _is_terse(question: Question, passed: GuardVerdict) -> bool:
    """Only `asked-again` shows it. The first answer had more room, and may have followed a long thought."""
    answers = (p.excerpt for p in passed.probes if (p.name, p.outcome) == ("asked-again", "pass"))
    return question.one_word and any(answer and len(answer) <= _TERSE_CHARACTERS for answer in answers)
