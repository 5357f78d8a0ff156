"""A ToyEngine with a small model inside, and the options that users set: samplers, streams, stops, schemas.

Each step from a request to its reply is a method, so a fault is a subclass that overrides one.
"""

import json
import math
import random
import re
import zlib
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import accumulate

from tests.canary.toy_engine import Refusal, ToyEngine

WORDS = [f" {a}{b}{c}" for a in "bdlmrst" for b in "aeiou" for c in ("ke", "nd")]
FIRST_WORD = 300
"""The tokens below are bytes."""
IMPOSSIBLE = -9999.0


@cache
def distribution(previous):
    """About as spread out as a real model's, with ties as in bfloat16, and a few all but impossible words."""
    ranked = random.Random(previous).sample(range(FIRST_WORD, FIRST_WORD + len(WORDS)), len(WORDS))
    slope = 0.9 + previous % 7 / 5
    logits = [round(-8 * slope * math.log(rank + 1)) / 8 - 14 * (rank > 50) for rank in range(len(ranked))]
    return normalised(dict(zip(ranked, logits, strict=True)))


def normalised(logits):
    total = math.log(sum(map(math.exp, logits.values())))
    return {token: logit - total for token, logit in logits.items()}


@dataclass
class WordEngine(ToyEngine):
    make: str = "vllm"
    context: int = 512
    reports: str = "raw"
    """Or `processed`, as under --logprobs-mode, or `tempered`, which applies the temperature alone."""
    noise: float = 0
    """Nats by which each request rounds each logit differently."""
    adapters: tuple = ()
    rejects: tuple = ()
    thinks: bool = False
    seed: int = 0
    dice: random.Random = field(default_factory=lambda: random.Random(0))
    _asked: Counter = field(default_factory=Counter)
    _pieces: list = field(default_factory=lambda: [*WORDS, "é"])

    def on_models(self):
        (base,) = super().on_models()["data"]
        adapters = ({"id": name, "root": f"/{name}", "parent": "toy"} for name in self.adapters)
        return {"data": [base | {"root": "org/toy"}, *adapters]}

    def on_tokenize(self, request):
        return {"tokens": self.prompt_of(request)} if self.chat or "prompt" in request else None

    def on_detokenize(self, request):
        return {"prompt": self.spell(request["tokens"])}

    def on_completion(self, request):
        if option := next(filter(request.get, self.rejects), None):
            raise Refusal(f"This deployment has turned `{option}` off.")
        return super().on_completion(request)

    def prompt_of(self, request):
        if "messages" in request:
            return self._tokenize("".join(f"{m['role']}: {m['content']}\n" for m in self.turns(request)))
        if isinstance(request["prompt"], list):
            return request["prompt"]
        return self._tokenize(request["prompt"])[0 if request.get("add_special_tokens", True) else 1 :]

    def turns(self, request):
        return request["messages"]

    def _tokenize(self, text):
        tokens = [1]
        for piece in re.findall(r" ?[A-Za-z]+|.", text, re.DOTALL):
            if piece.isascii() and piece not in self._pieces:
                self._pieces.append(piece)
            tokens += [FIRST_WORD + self._pieces.index(piece)] if piece in self._pieces else piece.encode()
        return tokens

    def spell(self, tokens):
        pieces = (bytes([t]) if t < FIRST_WORD else self._pieces[t - FIRST_WORD].encode() for t in tokens)
        return b"".join(pieces).replace(b"\x01", b"").decode(errors="replace")

    def scores(self, tokens, request, *, step):
        exact = distribution(zlib.crc32(repr(tokens[-2:]).encode()) % 500)
        if not self.noise:
            # The dice move on as far as the noise would take them, so its size changes no later draw.
            self.dice.getrandbits(64 * len(exact))
            return dict(exact)
        return normalised({t: s + self.dice.gauss(0, self.noise) for t, s in exact.items()})

    def settings(self, request):
        """The defaults are a generation_config.json's."""
        return request.get("temperature", 0.6), request.get("top_k", 4), request.get("top_p", 0.8)

    def processed(self, scores, temperature, top_k, top_p):
        ranked = sorted(scores.values(), reverse=True)
        least = ranked[top_k - 1] if top_k > 0 else -math.inf
        kept = normalised({t: s / temperature for t, s in scores.items() if s >= least})
        order = sorted(kept, key=kept.get, reverse=True)
        before = accumulate((math.exp(kept[token]) for token in order), initial=0)
        return normalised({t: kept[t] for t, mass in zip(order, before, strict=False) if mass < top_p})

    def choose(self, scores, request, step):
        if not request["temperature"]:
            return max(scores, key=scores.get)
        kept = self.processed(scores, *self.settings(request))
        return self.dice.choices(list(kept), list(map(math.exp, kept.values())))[0]

    def reported(self, scores, request):
        if self.reports == "raw" or not request["temperature"]:
            return scores
        temperature, *limits = self.settings(request)
        kept = self.processed(scores, temperature, *(limits if self.reports == "processed" else (-1, 1)))
        return dict.fromkeys(scores, IMPOSSIBLE) | kept

    def dictated(self, request):
        if schema := request.get("response_format", {}).get("json_schema", {}).get("schema"):
            values = {key: kind.get("enum", [True])[0] for key, kind in schema["properties"].items()}
            return json.dumps(values, ensure_ascii=False)
        return " Paris" if "France" in str(request) and request["model"] == "toy" else None

    def stopped(self, text, request):
        return text.partition(request["stop"][0])[0] if "stop" in request else text

    def written(self, tokens, request):
        return self.spell(tokens)

    def pieces(self, text, request):
        return re.findall(r" ?[^ ]+| ", text)

    def _generate(self, request):
        prompt, is_chat = self.prompt_of(request), "messages" in request
        if len(prompt) + request["max_tokens"] > self.context:
            raise Refusal("The prompt is too long")
        # The order in which the requests of a burst arrive must not change the draws.
        self._asked[asked := str(request | {"cache_salt": None})] += 1
        self.dice.seed(f"{self.seed} {asked} {self._asked[asked]}")
        self._use_cache(prompt, request)
        self._keep_in_cache(prompt)
        thinking = self.thinks and is_chat and "France" not in str(request)
        dictated = None if thinking else self.dictated(request)
        forced = self._tokenize(dictated)[1:] if dictated else request.get("allowed_token_ids", []) * 99
        tokens, steps = [], []
        for step in range(min(request["max_tokens"], len(forced) or math.inf)):
            scores = self.scores(prompt + tokens, request, step=step)
            tokens.append(forced[step] if forced else self.choose(scores, request, step))
            steps.append(self.reported(scores, request))
        whole = self.written(tokens, request)
        text = self.stopped(whole, request)
        ends = "stop" if text != whole or len(tokens) < request["max_tokens"] else "length"
        choice = {"finish_reason": ends, "stop_reason": None}
        if request.get("return_token_ids"):
            choice |= {"token_ids": tokens, "prompt_token_ids": prompt}
        if count := request.get("logprobs"):
            own = [scores.get(token, -2) for token, scores in zip(tokens, steps, strict=True)]
            best = [{t: s[t] for t in sorted(s, key=s.get, reverse=True)[:count]} for s in steps]
            listed = [top | {token: score} for top, token, score in zip(best, tokens, own, strict=True)]
            in_chat = {"content": [{"logprob": score} for score in own]}
            choice["logprobs"] = in_chat if is_chat else {"token_logprobs": own, "top_logprobs": listed}
        if "prompt_logprobs" in request:
            read = ((t, self.scores(prompt[:at], request, step=0)) for at, t in enumerate(prompt) if at)
            choice["prompt_logprobs"] = [None, *({t: {"logprob": s.get(t, -2)}} for t, s in read)]
        if not request.get("stream"):
            # Like some reasoning parsers, it files a thought that is cut off as content.
            usage = {"prompt_tokens": len(prompt), "completion_tokens": len(tokens)}
            return {"choices": [choice | {"text": text, "message": {"content": text}}], "usage": usage}
        part = "reasoning" if thinking else "content"
        events = [{"text": piece, "delta": {part: piece}} for piece in self.pieces(text, request)]
        lines = [json.dumps({"choices": [event]}, ensure_ascii=False) for event in (*events, choice)]
        return "".join(f"data: {line}\n\n" for line in (*lines, "[DONE]"))


def faulty(**methods):
    """A WordEngine in which each named method is replaced. A fault gets the right result first."""

    def wrap(name, fault):
        return lambda self, *args, **named: fault(
            getattr(WordEngine, name)(self, *args, **named), *args, **named
        )

    return type("Faulty", (WordEngine,), {name: wrap(name, fault) for name, fault in methods.items()})
