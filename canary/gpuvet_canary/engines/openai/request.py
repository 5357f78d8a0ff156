"""A request with the options that users set, and its body in the OpenAI-style API."""

from dataclasses import dataclass

from gpuvet.base.schema import Json
from gpuvet_canary.judge.sampling import Sampling

NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False, "thinking": False}}


@dataclass(frozen=True)
class Chat:
    turns: tuple[str, ...]
    """They alternate between the user and the assistant."""
    system: str | None = None

    def messages(self) -> list[Json]:
        turns = [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(self.turns)]
        return [{"role": "system", "content": self.system}, *turns] if self.system else turns


@dataclass(frozen=True)
class Request:
    prompt: str | tuple[int, ...] | Chat
    max_tokens: int
    scored: bool = False
    likeliest: int = 1
    """How many of the best scores a scored completion lists at each step."""
    with_ids: bool = False
    """Asks for token ids even where it asks for no scores."""
    sampling: Sampling | None = None
    endless: bool = False
    stream: bool = False
    stop: str | None = None
    schema: Json | None = None
    only_token: int | None = None
    adapter: str | None = None

    def body(self) -> Json:
        is_chat = isinstance(self.prompt, Chat)
        schema = {"type": "json_schema", "json_schema": {"name": "reply", "schema": self.schema}}
        options = {
            "model": self.adapter,
            "logprobs": self.scored and (is_chat or self.likeliest),
            "return_token_ids": self.scored or self.with_ids,
            # The scores are keyed by each token's text otherwise, and two tokens can have the same.
            "return_tokens_as_token_ids": self.scored and self.likeliest > 1,
            "ignore_eos": self.endless,
            "stream": self.stream,
            "stop": self.stop and [self.stop],
            "response_format": self.schema and schema,
            "allowed_token_ids": self.only_token is not None and [self.only_token],
        }
        return {
            **self._prompt(),
            "max_tokens": self.max_tokens,
            **self.settings(),
            # A watermark gives equal prompts equal draws, as a stuck sampler does.
            **({"watermarking": False} if self.sampling else {}),
            **{name: value for name, value in options.items() if value},
        }

    def _prompt(self) -> Json:
        if isinstance(self.prompt, Chat):
            return {"messages": self.prompt.messages(), **NO_THINKING}
        return {"prompt": self.prompt}

    def settings(self) -> Json:
        """For the sampler. Every one is given, since generation_config.json fills in the rest."""
        if self.sampling is None:
            return {}
        return {
            "temperature": self.sampling.temperature,
            "top_k": self.sampling.top_k or -1,
            "top_p": self.sampling.top_p,
            "min_p": 0,
        }
