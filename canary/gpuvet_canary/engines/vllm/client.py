"""Asking vLLM, and scoring prompts with it, in ways that do not bring a healthy engine down.

`prompt_logprobs` allocates outside vLLM's budget. From 0.35 it takes 1,024 tokens at a time, which is about
0.5 GiB. Before, it takes all the tokens of a step in float32: gigabytes, for a long prompt and a large
vocabulary. There, a long sequence is scored a token at a time, by short prefills over the prefix cache.
"""

import re
from functools import cached_property
from statistics import median

from gpuvet.base.schema import Json
from gpuvet_canary.engines.burst import Release
from gpuvet_canary.engines.openai import wire
from gpuvet_canary.engines.openai.client import (
    BLOCK_TOKENS,
    COMPLETIONS,
    ModelClient,
    Prompt,
    Unsupported,
    decoded_in,
    number,
    usage_of,
)
from gpuvet_canary.judge.fixed_text import LOGITS
from gpuvet_canary.judge.scores import Scores

MOST_TOKENS_AT_ONCE = 320
MOST_UNCACHED_TOKENS = 96
"""Scoring a token at a time computes these again for each token."""

_CHUNKS_FROM = (0, 35)
# The likeliest of a million tokens has a log-probability above the first. vLLM writes -inf as the second.
_LEAST_BEST, _IMPOSSIBLE = -14, -9999
_ALL_BUT_NOTHING = 0.999999


class VllmClient(ModelClient):
    def score(self, prompt: Prompt) -> Scores:
        self._record("score", prompt)
        # With 0 rather than 1, vLLM skips a guard and can return wrong values.
        completion = self._prefill(prompt, {"prompt_logprobs": 1})
        positions = [scores for scores in completion.choices[0].prompt_logprobs or () if scores]
        self._charge(usage_of(completion).prompt_tokens or len(positions))
        if not positions:
            raise Unsupported("the server gives no log-probabilities")
        values = [{token: number(s.logprob) for token, s in scores.items()} for scores in positions]
        if _IMPOSSIBLE < median(max(scores.values()) for scores in values) < _LEAST_BEST:
            raise Unsupported(LOGITS.detail)
        # Each position holds the prompt's own token and, where that is another, the likeliest one.
        tokens = [min(v, key=v.__getitem__) for v in values] if isinstance(prompt, str) else prompt[1:]
        if len(tokens) != len(values) or any(t not in v for t, v in zip(tokens, values, strict=True)):
            raise Unsupported("the server scored other tokens than it was given")
        return Scores(tuple(tokens), tuple(v[t] for t, v in zip(tokens, values, strict=True)))

    def score_next(self, prompt: tuple[int, ...], token: int, *, cached: int) -> float:
        """`token` after `prompt`. It is forced, and vLLM reports its log-probability from before that."""
        body = {"allowed_token_ids": [token], "logprobs": 1, "return_token_ids": True}
        decoded = decoded_in(self._prefill(prompt, body).choices[0])
        self._charge(len(prompt) - cached)
        if decoded.tokens != (token,):
            raise Unsupported("the server does not score a chosen token")
        return decoded.logprobs[0]

    def score_end(self, tokens: tuple[int, ...], count: int, *, cached: int = 0) -> tuple[float, ...]:
        if self.scores_at_once(len(tokens)):
            return super().score_end(tokens, count)
        positions = range(len(tokens) - count, len(tokens))
        if positions.start - cached > MOST_UNCACHED_TOKENS:
            raise Unsupported("scoring a long prompt safely takes vLLM 0.35, or a prefix cache that holds it")
        logprobs = tuple(
            self.score_next(
                tokens[:at], tokens[at], cached=min(cached, (at - 1) // BLOCK_TOKENS * BLOCK_TOKENS)
            )
            for at in positions
        )
        if not any(logprobs):
            raise Unsupported("the server reports log-probabilities after forcing a token, and not before")
        return logprobs

    def scores_at_once(self, length: int) -> bool:
        version = re.match(r"(\d{1,4})\.(\d{1,4})", self.server.version or "")
        return length <= MOST_TOKENS_AT_ONCE or bool(
            version and tuple(map(int, version.groups())) >= _CHUNKS_FROM
        )

    @cached_property
    def _speculates(self) -> bool:
        return self.server.metrics().speculates

    def _post(self, path: str, body: Json, release: Release | None = None) -> wire.Completion:
        # Without Triton, a vLLM that speculates dies of top-k alone, at a step that has no draft.
        if body.get("top_k", 0) > 0 and body.get("top_p") == 1 and self._speculates:
            body = body | {"top_p": _ALL_BUT_NOTHING}
        return super()._post(path, body, release)

    def _prefill(self, prompt: Prompt, body: Json) -> wire.Completion:
        with self._scoring():
            return self._post(COMPLETIONS, {"prompt": prompt, "max_tokens": 1, **body})
