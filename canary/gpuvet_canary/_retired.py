"""Released functions that the canary itself no longer calls. `_moved` keeps each under its old name."""

from gpuvet_canary.engines.openai.client import Client


def score_end(client: Client, tokens: tuple[int, ...], count: int, *, cached: int = 0) -> tuple[float, ...]:
    return client.score_end(tokens, count, cached=cached)


def scores_at_once(client: Client, length: int) -> bool:
    return client.scores_at_once(length)
