"""One question to each LoRA adapter, whose weights and kernels no other probe uses.

An adapter may be tuned to write nothing but SQL or labels, so it need not know the answer.
"""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from gpuvet_canary.engines.errors import Unsupported
from gpuvet_canary.engines.openai.client import Generation
from gpuvet_canary.engines.openai.request import Chat, Request
from gpuvet_canary.judge.answers import judge_flaws, questions
from gpuvet_canary.judge.fixed_text import NOT_A_NUMBER, has_nan
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.session import Session
from gpuvet_canary.probes.usage.asking import gravest

ANSWER_TOKENS = 16
_AT_ONCE = 32


def ask_each(session: Session, _attempt: int) -> Finding:
    names = session.adapters
    groups = (names[at : at + _AT_ONCE] for at in range(0, len(names), _AT_ONCE))
    return gravest(session, (partial(_ask, session, group) for group in groups))


def _ask(session: Session, names: Sequence[str]) -> Finding:
    question = questions(session.spec.prompts)[0]

    def send(prompt: Chat | str) -> list[Future[Generation]]:
        requests = [Request(prompt, ANSWER_TOKENS, session.can_score(), adapter=name) for name in names]
        return session.client.ask_together(requests)

    outcomes = send(Chat((question.prompt,)))
    if bare := all(isinstance(outcome.exception(), Unsupported) for outcome in outcomes):
        outcomes = send(question.lead_in)
    return gravest(session, (partial(_judge, *asked, bare) for asked in zip(names, outcomes, strict=True)))


def _judge(name: str, outcome: Future[Generation], bare: bool) -> Finding:
    generation = outcome.result()
    if has_nan(generation.decoded.logprobs):
        return replace(NOT_A_NUMBER, detail=f"{NOT_A_NUMBER.detail} with the adapter {name}")
    failure = judge_flaws(generation.reply, f"with the adapter {name}", may_loop=bare)
    return failure or Finding("pass", f"wrote sound text with {name}")
