"""The engine against itself at length. One long prompt serves three probes, since it is most of the cost."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from gpuvet_canary.engines.vllm.client import Generation, Prompt, Scores, Unsupported
from gpuvet_canary.engines.vllm.scoring import BLOCK_TOKENS, score_end, scores_at_once
from gpuvet_canary.judge.answers import Reply
from gpuvet_canary.judge.fixed_text import FIXED_TEXT, judge_late_text
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.consistency import compare
from gpuvet_canary.probes.prompts import FEWEST_TOKENS_A_SENTENCE, OPENINGS, logbook
from gpuvet_canary.probes.runner import Check, confirmed
from gpuvet_canary.probes.subject import Subject

LONG_BLOCKS = 17
"""Past 2,048 tokens, and past the first cache block of a hybrid model."""
DEEPEST_BLOCKS = 2048
"""The scores of a longer prompt would not fit in one reply."""
LEAD_IN_TOKENS = 30
LATE_TOKENS = 32
DECODE_TOKENS = 12
LONG_GENERATION_TOKENS = 4200
LONG_GENERATION_SCORED = 32

_PAST_THE_BLOCK = 2 + LATE_TOKENS
"""The late text starts just after a block, so that scoring it over the cache computes little."""
_ASSUMED_CONTEXT = 4096
_MOST_TOKENS_A_SENTENCE = 24


class _Trial:
    """One fresh prompt that ends in the start of the fixed text. Each request is sent at most once."""

    def __init__(self, subject: Subject, blocks: int) -> None:
        self._subject = subject
        self._client = subject.client
        self._scores: dict[tuple[int, ...], tuple[float, ...]] = {}
        self.prompt = _long_prompt(subject, blocks * BLOCK_TOKENS + _PAST_THE_BLOCK)

    @cached_property
    def cold(self) -> Generation:
        return self._client.complete(self.prompt, max_tokens=DECODE_TOKENS, scored=self._subject.can_score())

    @cached_property
    def warm(self) -> Generation:
        _ = self.cold
        scored = self._subject.can_score()
        return self._client.complete_from_cache(self.prompt, max_tokens=DECODE_TOKENS, scored=scored)

    def rescore(self, generation: Generation) -> Sequence[float]:
        return self._end(generation.decoded.tokens)[LATE_TOKENS:]

    def late_text(self) -> Sequence[float]:
        return self._end(self.cold.decoded.tokens)[:LATE_TOKENS]

    def _end(self, decoded: tuple[int, ...]) -> tuple[float, ...]:
        """The scores of the late text, and of `decoded` after it."""
        if isinstance(self.prompt, str):
            raise Unsupported("the server does not tokenize")
        if decoded not in self._scores:
            tokens = self.prompt + decoded
            cached = 0 if scores_at_once(self._client, len(tokens)) else self.warm.cached or 0
            self._scores[decoded] = score_end(self._client, tokens, LATE_TOKENS + len(decoded), cached=cached)
        return self._scores[decoded]


_Trials = Callable[[int], _Trial]


def checks(subject: Subject) -> Iterator[Check]:
    trials = cache(lambda _attempt: _Trial(subject, min(LONG_BLOCKS, _blocks_that_fit(subject))))
    for name, measure in (("long-prompt", _cold), ("late-text", _late_text), ("prefix-cache", _warm)):
        yield Check(name, partial(confirmed, partial(measure, subject, trials)))


def deep_checks(subject: Subject) -> Iterator[Check]:
    trials = cache(lambda _attempt: _deepest_trial(subject))
    for name, measure in (("full-context", _cold), ("full-context-text", _late_text)):
        yield Check(name, partial(confirmed, partial(measure, subject, trials)))
    yield Check("long-generation", partial(confirmed, partial(_long_generation, subject)))


def _cold(subject: Subject, trials: _Trials, attempt: int) -> Finding:
    trial = trials(attempt)
    return compare(subject, f"after {_length(trial)}", [trial.cold], trial.rescore)


def _late_text(subject: Subject, trials: _Trials, attempt: int) -> Finding:
    """A fault that needs a long prompt may corrupt decode and prefill alike, and then they agree."""
    if subject.is_lost_in_plain_text():
        raise Unsupported("the model predicts plain text badly at any length")
    early = subject.best_reading().logprobs[LEAD_IN_TOKENS : LEAD_IN_TOKENS + LATE_TOKENS]
    trial = trials(attempt)
    return judge_late_text(early, trial.late_text(), f"after {_length(trial)}")


def _warm(subject: Subject, trials: _Trials, attempt: int) -> Finding:
    if "--no-enable-prefix-caching" in subject.flags:
        raise Unsupported("--no-enable-prefix-caching turns the cache off")
    trial = trials(attempt)
    if trial.warm.cached:
        return compare(
            subject, f"on a cache hit of {trial.warm.cached:,} tokens", [trial.warm], trial.rescore
        )

    def unconfirmed(_: Generation) -> Sequence[float]:
        if trial.warm.cached is None:
            raise Unsupported("neither /metrics nor the usage can confirm a cache hit")
        raise Unsupported("the repeated prompt did not hit the cache")

    return compare(subject, "on a repeated prompt", [trial.warm], unconfirmed)


def _long_generation(subject: Subject, attempt: int) -> Finding:
    if (context := _context(subject)) < LONG_GENERATION_TOKENS + BLOCK_TOKENS:
        raise Unsupported(f"a context of {context:,} tokens is too small for it")
    # Past its own end a healthy model may write anything, so only scores can judge it.
    subject.fixed_text()
    client = subject.client
    prompt = subject.framed(logbook(0, OPENINGS[attempt]))
    whole = client.complete(prompt, max_tokens=LONG_GENERATION_TOKENS, scored=True, endless=True)
    tokens = whole.prompt + whole.decoded.tokens

    def rescore(_: Generation) -> Sequence[float]:
        cached = 0
        if not scores_at_once(client, len(tokens)):
            cached = client.complete_from_cache(tokens, max_tokens=1, scored=False).cached or 0
        return score_end(client, tokens, LONG_GENERATION_SCORED, cached=cached)

    last = slice(-LONG_GENERATION_SCORED, None)
    end = replace(
        whole, reply=Reply(""), decoded=Scores(whole.decoded.tokens[last], whole.decoded.logprobs[last])
    )
    return compare(subject, f"after writing {whole.cost.decode_steps:,} tokens", [end], rescore)


def _deepest_trial(subject: Subject) -> _Trial:
    if (blocks := _blocks_that_fit(subject)) <= LONG_BLOCKS:
        raise Unsupported("the long prompt has already filled the context")
    return _Trial(subject, min(blocks, DEEPEST_BLOCKS))


def _blocks_that_fit(subject: Subject) -> int:
    context = _context(subject)
    # Scoring needs room for one more token.
    if (blocks := (context - _PAST_THE_BLOCK - DECODE_TOKENS - 1) // BLOCK_TOKENS) < 1:
        raise Unsupported(f"a context of {context:,} tokens is too small for it")
    return blocks


def _context(subject: Subject) -> int:
    return subject.client.server.context(subject.client.model) or _ASSUMED_CONTEXT


def _long_prompt(subject: Subject, length: int) -> Prompt:
    """Exactly `length` token ids or, where the server does not tokenize, a text of at most as many."""
    ending = subject.fixed_tokens[1 : 1 + LEAD_IN_TOKENS + LATE_TOKENS]
    frame, entries = subject.frame(), logbook(length // FEWEST_TOKENS_A_SENTENCE)
    if ending and (filler := subject.client.tokenize(entries, opens=not frame)):
        return (frame + filler)[: length - len(ending)] + ending
    return logbook(length // _MOST_TOKENS_A_SENTENCE, " ".join(FIXED_TEXT.split()[:LEAD_IN_TOKENS]))


def _length(trial: _Trial) -> str:
    return "a long prompt" if isinstance(trial.prompt, str) else f"a prompt of {len(trial.prompt):,} tokens"
