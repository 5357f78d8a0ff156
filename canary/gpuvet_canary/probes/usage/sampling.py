"""The sampler. Each setting has a batch of its own, as each has its own kernel, and then they share one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gpuvet_canary.engines.errors import Unsupported
from gpuvet_canary.engines.openai.client import Generation
from gpuvet_canary.engines.openai.request import Request
from gpuvet_canary.judge.answers import judge_flaws
from gpuvet_canary.judge.limits import Figure, Measured, Measurement
from gpuvet_canary.judge.sampling import (
    Reporting,
    Sample,
    Sampling,
    judge_greedy,
    judge_samples,
    reporting_of,
)
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.consistency import agreement, by_prefill, samples_by_its_scores
from gpuvet_canary.probes.prompts import OPENINGS, short_openings
from gpuvet_canary.probes.session import Session
from gpuvet_canary.probes.usage.asking import answers

_COOL, _USUAL, _NARROW = Sampling(0.5), Sampling(0.7), Sampling(1, top_k=3)
_NUCLEUS, _EVERYTHING = Sampling(1, top_p=0.6), Sampling(0.7, top_k=10, top_p=0.8)
_ICY = Sampling(0.1)
"""It stretches the scores so far that no rounding can pass for it."""
_MIXED = (_NARROW, None, _USUAL, _EVERYTHING, None, _NUCLEUS, _EVERYTHING, None, Sampling(1, top_k=1))
"""None is greedy."""
_MIXED_TOKENS = 8

_MOST_LISTED, _FEWEST_LISTED = 20, 10
"""vLLM lists 20 scores unless `--max-logprobs` says otherwise."""
_RESCORED = 2


def temperature(session: Session, _attempt: int) -> Measured:
    return _draw(session, [_COOL] * 3 + [_USUAL] * 3 + [Sampling(1)] * 2, 20)


def top_k(session: Session, _attempt: int) -> Measured:
    return _draw(session, [_NARROW] * 3 + [Sampling(1, top_k=2), Sampling(0.7, top_k=8)], 10)


def top_p(session: Session, _attempt: int) -> Measured:
    return _draw(session, [_NUCLEUS] * 6 + [Sampling(1, top_p=0.3)] + [Sampling(0.7, top_p=0.9)] * 2, 10)


def greedy(session: Session, _attempt: int) -> Measured:
    if isinstance(reporting := session.shared(_reporting), str):
        raise Unsupported(reporting)
    requests = _requests(session, _MIXED, _MIXED_TOKENS)
    generations = answers(session, requests)
    plain = [g for g, request in zip(generations, requests, strict=True) if not request.sampling]
    choices = judge_greedy("beside sampled requests", [step for g in plain for step in g.decoded.steps()])
    others = judge_samples(_samples(requests, generations), reporting)
    if isinstance(others, Figure):
        others = replace(others, over=f"{others.over}, in a batch of mixed settings")
    return choices, others, *_agreement(session, reporting, plain)


def _draw(session: Session, settings: Sequence[Sampling], tokens: int) -> Measured:
    """Each setting is sent twice, with one prompt."""
    if isinstance(reporting := session.shared(_reporting), str):
        return _text_alone(session, settings[-1], tokens, reporting)
    requests = [r for r in _requests(session, settings, tokens) for _ in range(2)]
    generations = answers(session, requests)
    draws = judge_samples(_samples(requests, generations), reporting)
    if isinstance(draws, Figure):
        draws = replace(draws, output=generations[0].reply.content)
    return draws, *_agreement(session, reporting, generations)


def _agreement(session: Session, how: Reporting, generations: Sequence[Generation]) -> list[Measurement]:
    """The scores themselves may be wrong only where tokens are sampled, or only at one of these steps."""
    if how.tempered or how.truncated or session.frame():
        return []
    try:
        return [agreement(session, "while sampling", generations[:_RESCORED], partial(by_prefill, session))]
    except Unsupported:
        return []


def _text_alone(session: Session, sampling: Sampling, tokens: int, reason: str) -> Finding:
    """With no scores, only a setting that keeps a healthy model to likely words can be judged."""
    sampling = replace(sampling, temperature=_COOL.temperature)
    (generation,) = answers(session, [Request(session.framed(OPENINGS[2]), tokens, sampling=sampling)])
    failure = judge_flaws(generation.reply, f"at {sampling}", may_loop=True)
    if failure and not session.is_lost_in_plain_text():
        # Chance can draw one odd token, so it is counted, and must then happen again.
        return replace(failure, figure=1, limit=0)
    return Finding("skipped", f"only the text was checked: {reason}")


def _reporting(session: Session) -> Reporting | str:
    """How the server reports the scores of a sampled token, or why they cannot be used."""
    if not samples_by_its_scores(session):
        return "a logits processor may change the scores after they are reported"
    try:
        session.fixed_text()
        requests = _requests(session, (None, _ICY, _NARROW), 1)
        generations = answers(session, [replace(request, prompt=requests[0].prompt) for request in requests])
    except Unsupported as reason:
        return str(reason)
    steps = [step for generation in generations for step in generation.decoded.steps()[:1]]
    if len(steps) < len(requests) or len(steps[0].likeliest) < _FEWEST_LISTED:
        return f"the server does not list the {_FEWEST_LISTED} likeliest tokens"
    return reporting_of(steps[0], steps[1], _ICY.temperature, steps[2])


def _requests(session: Session, settings: Sequence[Sampling | None], tokens: int) -> list[Request]:
    """They need no chat frame, since what they write does not matter."""
    most = session.flags.facts.most_logprobs or _MOST_LISTED
    listed = int(most) if 0 < most < _MOST_LISTED else _MOST_LISTED
    return [
        Request(opening, tokens, scored=True, likeliest=listed, sampling=sampling, endless=True)
        for opening, sampling in zip(short_openings(len(settings)), settings, strict=True)
    ]


def _samples(requests: Sequence[Request], generations: Sequence[Generation]) -> list[Sample]:
    return [
        Sample(str(request.prompt), request.sampling, generation.decoded.steps())
        for request, generation in zip(requests, generations, strict=True)
        if request.sampling
    ]
