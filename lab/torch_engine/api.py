"""The part of vLLM's HTTP API that the canary uses."""

import json
from pathlib import Path

from transformers import AutoTokenizer

from lab.stand_in import Call, Json, Page, Refusal, StandIn
from lab.torch_engine.scheduler import Request, Scheduler, Score

# To ignore one of these in silence would be a fault.
_NOT_OFFERED = ("temperature", "stream", "stop", "response_format", "structured_outputs")


class Api(StandIn):
    def __init__(self, model: str, folder: Path, scheduler: Scheduler) -> None:
        self._model = model
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        self._scheduler = scheduler

    def answer(self, call: Call) -> Page:
        try:
            page = super().answer(call)
            return json.dumps(page, allow_nan=False) if isinstance(page, dict) else page
        except ValueError as error:
            # That includes NaN in a reply, which vLLM reports in the same words.
            raise Refusal(str(error)) from None

    def on_version(self) -> Page:
        # Like that release, it scores a long prompt a part at a time.
        return {"version": "0.35.0+torch"}

    def on_models(self) -> Page:
        return {"data": [{"id": self._model, "max_model_len": self._scheduler.context}]}

    def on_metrics(self) -> Page:
        labels = f'{{model_name="{self._model}"}}'
        return (
            f"vllm:prefix_cache_queries_total{labels} {self._scheduler.cache_queries}\n"
            f"vllm:prefix_cache_hits_total{labels} {self._scheduler.cache_hits}\n"
        )

    def on_tokenize(self, request: Json) -> Page:
        tokens = self._tokens(request)
        return {"tokens": tokens, "count": len(tokens), "max_model_len": self._scheduler.context}

    def on_completion(self, request: Json) -> Page:
        return self._completion(request, self._run(request))

    def on_chat(self, request: Json) -> Page:
        return self._chat(request, self._run(request))

    def _tokens(self, body: Json) -> list[int]:
        prompt = body.get("prompt")
        if "messages" in body:
            if not self._tokenizer.chat_template:
                raise ValueError("you must provide a chat template if the tokenizer does not define one")
            prompt = self._tokenizer.apply_chat_template(
                body["messages"], tokenize=False, add_generation_prompt=True
            )
        if isinstance(prompt, list):
            return prompt
        special = body.get("add_special_tokens", True)
        return list(self._tokenizer.encode(prompt, add_special_tokens=special, verbose=False))

    def _run(self, body: Json) -> Request:
        if asked := next((name for name in _NOT_OFFERED if body.get(name)), None):
            raise ValueError(f"`{asked}` is not supported.")
        prompt, context = self._tokens(body), self._scheduler.context
        max_tokens = body.get("max_tokens") or max(1, context - len(prompt))
        if len(prompt) + max_tokens > context:
            raise ValueError(f"This model's maximum context length is {context} tokens.")
        request = Request(
            prompt,
            max_tokens,
            self._tokenizer.eos_token_id,
            ignore_stop=body.get("ignore_eos", False),
            score_prompt=body.get("prompt_logprobs") is not None,
            salt=body.get("cache_salt"),
            only_token=next(iter(body.get("allowed_token_ids", ())), None),
        )
        self._scheduler.run(request)
        return request

    def _completion(self, body: Json, request: Request) -> Json:
        choice = self._choice(body, request) | {"text": self._text(request)}
        if body.get("logprobs") is not None:
            choice["logprobs"] = {"token_logprobs": [score.logprob for score in request.output]}
        return {"choices": [choice | _about_prompt(body, request)], "usage": _usage(request)}

    def _chat(self, body: Json, request: Request) -> Json:
        choice = self._choice(body, request) | {"message": {"content": self._text(request)}}
        if body.get("logprobs"):
            choice["logprobs"] = {"content": [{"logprob": score.logprob} for score in request.output]}
        return {"choices": [choice], "usage": _usage(request), **_about_prompt(body, request)}

    def _choice(self, body: Json, request: Request) -> Json:
        tokens = [score.token for score in request.output] if body.get("return_token_ids") else None
        return {"index": 0, "finish_reason": "stop" if request.stopped else "length", "token_ids": tokens}

    def _text(self, request: Request) -> str:
        return str(self._tokenizer.decode([s.token for s in request.output], skip_special_tokens=True))


def _about_prompt(body: Json, request: Request) -> Json:
    return {
        "prompt_token_ids": request.prompt if body.get("return_token_ids") else None,
        "prompt_logprobs": [None, *map(_position, request.prompt_scores)] if request.score_prompt else None,
    }


def _position(score: Score) -> Json:
    own = {str(score.token): {"logprob": score.logprob, "rank": 2}}
    return own | {str(score.best): {"logprob": score.best_logprob, "rank": 1}}


def _usage(request: Request) -> Json:
    return {"prompt_tokens": len(request.prompt), "completion_tokens": len(request.output)}
