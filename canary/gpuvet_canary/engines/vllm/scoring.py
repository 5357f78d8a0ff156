"""Scoring the end of a sequence by prefill, without running a healthy GPU out of memory.

`prompt_logprobs` allocates outside vLLM's budget. From 0.35 it takes 1,024 tokens at a time, which is about
0.5 GiB. Before, it takes all the tokens of a step in float32: gigabytes, for a long prompt and a large
vocabulary. There, a long sequence is scored a token at a time, by short prefills over the prefix cache.
"""

import re

from gpuvet_canary.engines.vllm.client import Client, Unsupported

MOST_TOKENS_AT_ONCE = 320
BLOCK_TOKENS = 128
"""The cache holds whole blocks, and the usual sizes divide this one."""
MOST_UNCACHED_TOKENS = 96
"""Scoring a token at a time computes these again for each token."""

_CHUNKS_FROM = (0, 35)


def score_end(client: Client, tokens: tuple[int, ...], count: int, *, cached: int = 0) -> tuple[float, ...]:
    """The log-probabilities of the last `count` tokens. The first `cached` are known to be in the cache."""
    if scores_at_once(client, len(tokens)):
        return client.score(tokens).logprobs[-count:]
    positions = range(len(tokens) - count, len(tokens))
    if positions.start - cached > MOST_UNCACHED_TOKENS:
        raise Unsupported("scoring a long prompt safely takes vLLM 0.35, or a prefix cache that holds it")
    logprobs = tuple(
        client.score_next(
            tokens[:at], tokens[at], cached=min(cached, (at - 1) // BLOCK_TOKENS * BLOCK_TOKENS)
        )
        for at in positions
    )
    if not any(logprobs):
        raise Unsupported("the server reports log-probabilities after forcing a token, and not before")
    return logprobs


def scores_at_once(client: Client, length: int) -> bool:
    version = re.match(r"(\d{1,4})\.(\d{1,4})", client.server.version or "")
    return length <= MOST_TOKENS_AT_ONCE or bool(
        version and tuple(map(int, version.groups())) >= _CHUNKS_FROM
    )
