"""The OpenAI-style API, as the probes use it. Raw replies stop here.

Scoring a text is an optional ability. An engine that has it adds it in a subclass, in its own folder.
"""

import math
import re
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from gpuvet.base.background import in_background
from gpuvet.base.schema import Json
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.result import Cost
from gpuvet_canary.engines.burst import Release, releases
from gpuvet_canary.engines.caution import Caution
from gpuvet_canary.engines.errors import NotANumber, Rejected, Unsupported, WritesNoText
from gpuvet_canary.engines.openai import stream, wire
from gpuvet_canary.engines.openai.request import NO_THINKING, Chat, Request
from gpuvet_canary.engines.openai.server import ModelServer
from gpuvet_canary.judge.answers import Reply
from gpuvet_canary.judge.scores import Scores
from gpuvet_canary.safe_log import SafeLog

Prompt = str | tuple[int, ...]

BLOCK_TOKENS = 128
"""A prefix cache holds whole blocks, and the usual sizes divide this one."""

SHORT_TOKENS = 320
"""So many are cheap to score in either way."""
_MOST_UNCACHED_TOKENS = 96
"""Scoring a token at a time computes these again for each token."""

_CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"

# A checkpoint's generation_config.json sets penalties that would change greedy output, and hide a loop.
_NO_PENALTY = {"repetition_penalty": 1.0}
GREEDY = {"temperature": 0, **_NO_PENALTY, "presence_penalty": 0, "frequency_penalty": 0}
_EXTRAS = ("cache_salt", *_NO_PENALTY)
"""What every request carries beyond the OpenAI API."""

_NO_TEMPLATE = re.compile(r"(?:provide|default|no) (?:a )?chat template|does not support Chat", re.IGNORECASE)
_NO_TEXT = re.compile(r"does not support (?:Completions|generation)", re.IGNORECASE)
# Optional parts of a request, and how a server says that it cannot take them.
_DISPENSABLE = {
    "cache_salt": re.compile(r"cache_salt"),
    "repetition_penalty": re.compile(r"repetition_penalty"),
    "return_token_ids": re.compile(r"return_token_ids"),
    "return_tokens_as_token_ids": re.compile(r"return_tokens_as_token_ids"),
    "watermarking": re.compile(r"watermarking"),
    "logprobs": re.compile(r"logprobs"),
    "max_tokens": re.compile(r"max_tokens|max_completion_tokens|maximum context length"),
    # A template that will not have its thinking turned off raises in words of its own.
    "chat_template_kwargs": re.compile(""),
}
_LOGGED_CHARACTERS = 300


@dataclass(frozen=True)
class Generation:
    reply: Reply
    prompt: tuple[int, ...]
    """Empty, like `decoded`, where the server gives no token ids."""
    decoded: Scores
    cost: Cost
    cached: int | None
    """Prompt tokens that came from the prefix cache, where the server says."""
    tokens: tuple[int, ...] = ()
    """Those of the reply, scored or not."""
    ending: str | None = None
    """The server's `finish_reason`."""


class ModelClient:
    """Asks one served model, greedily unless a request says otherwise, and counts what that costs."""

    def __init__(self, server: ModelServer, model: str, safe_log: SafeLog, caution: Caution) -> None:
        self.server = server
        self.model = model
        self.caution = caution
        self.cost = Cost()
        self.by_steps = False
        """Whether a text is scored by one ordinary request for each token, and not as a prompt."""
        self._takes_extras: bool | None = server.is_known or None
        self._burst = 1
        """The size of the latest one."""
        self._safe_log = safe_log
        self._salt = fresh_salt()
        """With a KV store that replicas share, production would otherwise read what this GPU computed."""

    def tokenize(self, text: str, *, opens: bool = True) -> tuple[int, ...]:
        """Empty where the server does not offer it. `opens` adds the token that opens a text, if any."""
        return self.server.tokenize({"model": self.model, "prompt": text, "add_special_tokens": opens})

    def detokenize(self, tokens: Sequence[int]) -> str | None:
        """None where there are no tokens, or the server does not offer it."""
        return self.server.detokenize({"model": self.model, "tokens": list(tokens)}) if tokens else None

    def chat_opening(self, request: str) -> tuple[int, ...]:
        """All that comes before the reply to `request`. Empty with no template, or no way to tokenize."""
        messages = [{"role": "user", "content": request}]
        body = {"model": self.model, "messages": messages}
        return self.server.tokenize(body | NO_THINKING) or self.server.tokenize(body)

    def chat(
        self,
        *turns: str,
        max_tokens: int,
        system: str | None = None,
        tools: Sequence[Json] = (),
        scored: bool = False,
    ) -> Generation:
        """The reply to `turns`, which alternate between the user and the assistant."""
        body = Request(Chat(turns, system), max_tokens, scored).body()
        if tools:
            body |= {"tools": list(tools), "tool_choice": "auto"}
        return self._charged(self._chat(body))

    def complete(
        self, prompt: Prompt, *, max_tokens: int, scored: bool = False, endless: bool = False
    ) -> Generation:
        return self._charged(self._ask(Request(prompt, max_tokens, scored, endless=endless)))

    def complete_together(self, requests: Sequence[tuple[Prompt, int]], *, scored: bool) -> list[Generation]:
        """Send each prompt, with its token limit, at the same moment."""
        outcomes = self.ask_together([Request(prompt, limit, scored) for prompt, limit in requests])
        return [outcome.result() for outcome in outcomes]

    def ask_together(self, requests: Sequence[Request]) -> list[Future[Generation]]:
        """Send them at the same moment, in this order, and wait for all. Each has its own reply or error."""
        self._burst = len(requests)
        outcomes = [
            in_background(partial(self._ask, request, release if len(requests) > 1 else None))
            for request, release in zip(requests, releases(len(requests)), strict=True)
        ]
        wait(outcomes)
        costs = [outcome.result().cost for outcome in outcomes if not outcome.exception()]
        self._charge(sum(c.prompt_tokens for c in costs), max((c.decode_steps for c in costs), default=0))
        return outcomes

    @contextmanager
    def empty_cache(self) -> Iterator[None]:
        """Requests within it share a part of the prefix cache that nothing else has used."""
        usual, self._salt = self._salt, fresh_salt()
        try:
            yield
        finally:
            self._salt = usual

    def complete_from_cache(self, prompt: Prompt, *, max_tokens: int, scored: bool) -> Generation:
        """Like `complete`, and also finds out how much of `prompt` came from the prefix cache."""
        before = self.server.metrics().cache_hits
        generation = self._ask(Request(prompt, max_tokens, scored))
        cached = generation.cached
        if cached is None and before is not None:
            cached = max(0, int((self.server.metrics().cache_hits or 0) - before))
        # The counter includes other clients' requests.
        cached = cached and min(cached, generation.cost.prompt_tokens)
        self._charge(generation.cost.prompt_tokens - (cached or 0), generation.cost.decode_steps)
        return replace(generation, cached=cached)

    def score(self, prompt: Prompt) -> Scores:
        """Every token of `prompt` after the first. It reads nothing that an earlier request has cached."""
        if not self.by_steps:
            return self._score_prompt(prompt)
        if isinstance(prompt, str):
            raise Unsupported("the server does not tokenize")
        return self._score_steps(prompt, len(prompt) - 1, fresh_salt(), 0)

    def score_end(self, tokens: tuple[int, ...], count: int, *, cached: int = 0) -> Scores:
        """The last `count` tokens. The first `cached` are known to be in the prefix cache."""
        if self.scores_at_once(len(tokens)):
            return self._score_prompt_end(tokens, count)
        if len(tokens) <= SHORT_TOKENS:
            return self._score_steps(tokens, count, fresh_salt(), 0)
        if len(tokens) - count - cached > _MOST_UNCACHED_TOKENS:
            raise Unsupported("scoring so long a prompt safely takes a prefix cache that holds it")
        return self._score_steps(tokens, count, self._salt, cached)

    def score_step(self, prefix: tuple[int, ...], token: int) -> float:
        """`token` after `prefix`, by an ordinary request for one step that reads nothing from the cache."""
        self._charge(len(prefix))
        return self._step_or_nan(prefix, token, fresh_salt())

    def scores_at_once(self, length: int) -> bool:
        """Whether `score_end` takes one prefill for so many tokens, and so needs no prefix cache."""
        return not self.by_steps

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        self._record("embed", " | ".join(texts))
        body = {"model": self.model, "input": list(texts), "encoding_format": "float"}
        reply = wire.call(self.server.transport, wire.Embeddings, "/v1/embeddings", body)
        self._charge((reply.usage and reply.usage.prompt_tokens) or 0)
        if len(reply.data) != len(texts):
            raise Undecided(Cause.SERVER_ERROR, f"the server gave {len(reply.data)} vectors for {len(texts)}")
        return [list(map(number, item.embedding)) for item in sorted(reply.data, key=lambda i: i.index)]

    def _ask(self, request: Request, release: Release | None = None) -> Generation:
        return (self._chat if isinstance(request.prompt, Chat) else self._complete)(request.body(), release)

    def _chat(self, body: Json, release: Release | None = None) -> Generation:
        self._record("prompt", body["messages"][-1]["content"])
        try:
            completion = self._post(_CHAT, body, release)
        except Rejected as error:
            if error.no_route or _NO_TEMPLATE.search(str(error)):
                raise Unsupported("the model has no chat template") from None
            raise
        if (message := completion.choices[0].message) is None:
            raise Undecided(Cause.SERVER_ERROR, "the server's reply holds no message")
        reply = Reply(
            message.content or "",
            message.reasoning or message.reasoning_content or "",
            calls=tuple((call.function.name, call.function.arguments) for call in message.tool_calls or ()),
        )
        return self._generation(completion, reply)

    def _complete(self, body: Json, release: Release | None = None) -> Generation:
        self._record("prompt", body["prompt"])
        try:
            completion = self._post(COMPLETIONS, body, release)
        except Rejected as error:
            if error.no_route or _NO_TEXT.search(str(error)):
                raise WritesNoText("the model writes no text") from None
            raise
        if (text := completion.choices[0].text) is None:
            raise Undecided(Cause.SERVER_ERROR, "the server's reply holds no text")
        return self._generation(completion, Reply(text))

    def _score_prompt(self, prompt: Prompt) -> Scores:
        raise Unsupported("the server does not score prompts")

    def _score_prompt_end(self, tokens: tuple[int, ...], count: int) -> Scores:
        return self._score_prompt(tokens).part(-count)

    def _score_step(self, prefix: tuple[int, ...], token: int, salt: str) -> float:
        raise Unsupported("the server does not score a chosen token")

    def _score_steps(self, tokens: tuple[int, ...], count: int, salt: str, cached: int) -> Scores:
        self._record("score", tokens)
        logprobs = []
        for at in range(len(tokens) - count, len(tokens)):
            logprobs.append(self._step_or_nan(tokens[:at], tokens[at], salt))
            self._charge(at - min(cached, (at - 1) // BLOCK_TOKENS * BLOCK_TOKENS))
            cached = max(cached, at)
        return Scores(tokens[-count:], tuple(logprobs))

    def _step_or_nan(self, prefix: tuple[int, ...], token: int, salt: str) -> float:
        try:
            return self._score_step(prefix, token, salt)
        except NotANumber:
            return math.nan

    def _post(self, path: str, body: Json, release: Release | None = None) -> wire.Completion:
        # Some other servers make a strong penalty of a presence penalty of 0.
        greedy = GREEDY if self.server.is_known else {"temperature": 0, **_NO_PENALTY}
        request = {"model": self.model, "cache_salt": self._salt, **greedy, **body}
        bare = {name: value for name, value in request.items() if name not in _EXTRAS}
        try:
            completion = self._post_as_taken(path, bare if self._takes_extras is False else request, release)
        except Rejected as error:
            # A strict server need not say which field it does not know.
            if self._takes_extras is not None or error.no_route:
                raise
            completion = self._post_as_taken(path, bare, None)
            self._takes_extras = False
        self._takes_extras = self._takes_extras is not False
        return completion

    def _post_as_taken(self, path: str, request: Json, release: Release | None) -> wire.Completion:
        """Leaves out each optional part that the server objects to."""
        while True:
            try:
                with self.caution.sending(request, at_once=self._burst if release else 1):
                    if request.get("stream"):
                        return stream.call(self.server.transport, path, request, release)
                    return wire.call(self.server.transport, wire.Completion, path, request, release)
            except Rejected as error:
                blamed = (key for key, sign in _DISPENSABLE.items() if sign.search(str(error)))
                if (key := next((key for key in blamed if key in request), None)) is None:
                    raise
                del request[key]
                release = None

    def _generation(self, completion: wire.Completion, reply: Reply) -> Generation:
        choice, usage = completion.choices[0], usage_of(completion)
        if choice.finish_reason in ("abort", "error", "content_filter"):
            raise Undecided(Cause.SERVER_ERROR, f"the server ended the reply with `{choice.finish_reason}`")
        if reply.reasoning:
            self._safe_log.record(f"reasoning | {reply.reasoning}")
        self._safe_log.record(f"answer ({choice.finish_reason}) | {reply.content}")
        prompt, decoded = (
            tuple(choice.prompt_token_ids or completion.prompt_token_ids or ()),
            decoded_in(choice),
        )
        return Generation(
            replace(reply, finished=choice.finish_reason != "length"),
            prompt,
            decoded,
            Cost(
                prompt_tokens=usage.prompt_tokens or len(prompt),
                decode_steps=usage.completion_tokens or len(choice.token_ids or ()),
            ),
            usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else None,
            tuple(choice.token_ids or ()),
            choice.finish_reason,
        )

    def _charged(self, generation: Generation) -> Generation:
        self._charge(generation.cost.prompt_tokens, generation.cost.decode_steps)
        return generation

    def _charge(self, prompt_tokens: int, decode_steps: int = 0) -> None:
        self.cost = Cost(
            prompt_tokens=self.cost.prompt_tokens + prompt_tokens,
            decode_steps=self.cost.decode_steps + decode_steps,
        )

    def _record(self, kind: str, prompt: Prompt) -> None:
        text = prompt if isinstance(prompt, str) else f"{len(prompt)} token ids"
        # The log masks a secret only where it is whole.
        text = self._safe_log.clean(text)
        self._safe_log.record(
            f"{kind} | {'…' * (len(text) > _LOGGED_CHARACTERS)}{text[-_LOGGED_CHARACTERS:]}"
        )


def fresh_salt() -> str:
    return secrets.token_hex(16)


def decoded_in(choice: wire.Choice) -> Scores:
    logprobs = choice.logprobs or wire.Logprobs()
    values = logprobs.token_logprobs or [score.logprob for score in logprobs.content or ()]
    if not choice.token_ids or len(choice.token_ids) != len(values):
        return Scores()
    listed = [sorted(map(number, top.values()), reverse=True) for top in logprobs.top_logprobs or () if top]
    likeliest = tuple(map(tuple, listed)) if len(listed) == len(values) else ()
    return Scores(tuple(choice.token_ids), tuple(map(number, values)), likeliest)


def usage_of(completion: wire.Completion) -> wire.Usage:
    return completion.usage or wire.Usage()


def number(value: float | None) -> float:
    """Some JSON encoders write NaN as null."""
    return math.nan if value is None else value
