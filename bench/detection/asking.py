"""The requests that the bench makes itself, beside the canary's."""

import json
import urllib.error
import urllib.request

from bench.bare_vllm import DIRECT
from gpuvet.base.schema import Json
from gpuvet_canary.judge.answers import CAPITAL
from gpuvet_canary.judge.fixed_text import FIXED_TEXT
from gpuvet_canary.judge.readings import shortened
from gpuvet_canary.judge.reference import Reference, new_reference

_ANSWER_TOKENS = 16
_TIMEOUT = 300


def says_paris(url: str, model: str) -> bool:
    """The baseline: one short prompt, whose answer must hold the right word."""
    # The salt keeps it out of the prefix cache that the canary then meets.
    body = {"model": model, "max_tokens": _ANSWER_TOKENS, "cache_salt": "baseline"}
    try:
        messages = [{"role": "user", "content": CAPITAL.prompt}]
        choice = first_choice(f"{url}/v1/chat/completions", body | {"messages": messages})
        text = choice["message"]["content"]
    except urllib.error.HTTPError:
        text = first_choice(f"{url}/v1/completions", body | {"prompt": CAPITAL.lead_in})["text"]
    return "paris" in text.lower()


def read_fixed_text(url: str, model: str) -> Reference:
    """Unlike `--save-reference`, it runs no probe, which would take minutes more over the bank."""
    tokens, logprobs = _score(url, model, FIXED_TEXT)
    readings = [_score(url, model, shorter)[1] for shorter in shortened(tokens)]
    return new_reference(model, None, tokens[1:], logprobs, readings=readings)


def _score(url: str, model: str, prompt: str | tuple[int, ...]) -> tuple[tuple[int, ...], list[float]]:
    body = {"model": model, "prompt": prompt, "max_tokens": 1, "prompt_logprobs": 1}
    choice = first_choice(f"{url}/v1/completions", body | {"return_token_ids": True})
    tokens, scores = tuple(choice["prompt_token_ids"]), choice["prompt_logprobs"][1:]
    return tokens, [score[str(token)]["logprob"] for token, score in zip(tokens[1:], scores, strict=True)]


def first_choice(url: str, body: Json) -> Json:
    data = json.dumps(body | {"temperature": 0}).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with DIRECT.open(request, timeout=_TIMEOUT) as reply:
        return dict(json.load(reply)["choices"][0])
