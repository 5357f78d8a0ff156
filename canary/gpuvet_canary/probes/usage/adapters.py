"""One question to each LoRA adapter, whose weights and kernels no other probe uses.

An adapter may be tuned to write nothing but SQL or labels, so it need not know the answer.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import partial

from gpuvet_canary.engines.openai.client import Generation, Unsupported
from gpuvet_canary.engines.openai.request import Chat, Request
from gpuvet_canary.judge.answers import judge_flaws, questions
from gpuvet_canary.judge.fixed_text import NOT_A_NUMBER, has_nan
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.runner import Check
from gpuvet_canary.probes.subject import Subject
from gpuvet_canary.probes.usage.asking import answer, gravest, probe

ANSWER_TOKENS = 16
_AT_ONCE = 32


def checks(subject: Subject) -> Iterator[Check]:
    if names := subject.client.server.adapters(subject.client.model):
        yield probe("adapters", partial(_ask_all, subject, names))


def _ask_all(subject: Subject, names: Sequence[str], _attempt: int) -> Finding:
    groups = (names[at : at + _AT_ONCE] for at in range(0, len(names), _AT_ONCE))
    return gravest(partial(_ask, subject, group) for group in groups)


def _ask(subject: Subject, names: Sequence[str]) -> Finding:
    question = questions(subject.spec.prompts)[0]

    def send(prompt: Chat | str) -> list[Future[Generation]]:
        requests = [Request(prompt, ANSWER_TOKENS, subject.can_score(), adapter=name) for name in names]
        return subject.client.ask_together(requests)

    outcomes = send(Chat((question.prompt,)))
    if bare := all(isinstance(outcome.exception(), Unsupported) for outcome in outcomes):
        outcomes = send(question.lead_in)
    return gravest(partial(_judge, *asked, bare) for asked in zip(names, outcomes, strict=True))


def _judge(name: str, outcome: Future[Generation], bare: bool) -> Finding:
    generation = answer(outcome)
    if has_nan(generation.decoded.logprobs):
        return Finding("fail", f"{NOT_A_NUMBER.detail} with the adapter {name}", NOT_A_NUMBER.cause)
    failure = judge_flaws(generation.reply, f"with the adapter {name}", may_loop=bare)
    return failure or Finding("pass", f"wrote sound text with {name}")
