"""Continuous batching of greedy requests, with chunked prefill and a prefix cache."""

import queue
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from operator import eq

import torch
from torch import Tensor

from lab.torch_engine.batch import Span
from lab.torch_engine.conditional_faults import BLOCK
from lab.torch_engine.network import Network

_STEP_TOKENS = 2048
_SCORED_AT_ONCE = 128
_CACHED_REQUESTS = 32


@dataclass(frozen=True)
class Score:
    token: int
    logprob: float
    best: int
    best_logprob: float


@dataclass(eq=False)
class Request:
    prompt: list[int]
    max_tokens: int
    stop_token: int
    ignore_stop: bool = False
    score_prompt: bool = False
    salt: str | None = None
    only_token: int | None = None

    prompt_scores: list[Score] = field(default_factory=list)
    output: list[Score] = field(default_factory=list)
    cache: Tensor = field(init=False)
    cached: int = 0
    computed: int = 0
    done: Future[None] = field(default_factory=Future)

    @property
    def tokens(self) -> list[int]:
        return self.prompt + [score.token for score in self.output]

    @property
    def stopped(self) -> bool:
        return bool(self.output) and self.output[-1].token == self.stop_token and not self.ignore_stop


class Scheduler:
    """Requests come from any thread."""

    def __init__(self, network: Network) -> None:
        self.context = network.context
        self.cache_queries = self.cache_hits = 0
        self._network = network
        self._arrivals: queue.SimpleQueue[Request | None] = queue.SimpleQueue()
        self._running: list[Request] = []
        self._finished: deque[Request] = deque(maxlen=_CACHED_REQUESTS)

    def run(self, request: Request) -> None:
        self._arrivals.put(request)
        request.done.result()

    def stop(self) -> None:
        self._arrivals.put(None)

    def work(self) -> None:
        """Computes in the calling thread until `stop`."""
        with torch.inference_mode():
            while self._admit_arrivals():
                try:
                    self._step()
                except Exception as error:
                    for request in self._running:
                        request.done.set_exception(error)
                    self._running.clear()

    def _admit_arrivals(self) -> bool:
        while not self._running or not self._arrivals.empty():
            request = self._arrivals.get()
            if request is None:
                return False
            request.cache = self._network.new_cache(len(request.prompt) + request.max_tokens)
            # vLLM does not read the prefix cache for a request that scores its prompt.
            if not request.score_prompt:
                self._reuse_prefix(request)
            self._running.append(request)
        return True

    def _reuse_prefix(self, request: Request) -> None:
        def shared(other: Request) -> int:
            same = [*map(eq, other.tokens[: other.computed], request.prompt[:-1]), False].index(False)
            return same // BLOCK * BLOCK if other.salt == request.salt else 0

        self.cache_queries += len(request.prompt)
        donor = max((*self._finished, *self._running), key=shared, default=None)
        if donor and (hit := shared(donor)):
            request.cache[:, :, :, :hit] = donor.cache[:, :, :, :hit]
            self._network.hooks.on_cache_hit(request.cache[:, :, :, :hit])
            request.cached = request.computed = hit
            self.cache_hits += hit

    def _step(self) -> None:
        room, step = _STEP_TOKENS, {}
        for request in self._running:
            if tokens := request.tokens[request.computed : request.computed + room]:
                step[request] = Span(
                    tokens, request.computed, request.cache, bool(request.output), request.cached
                )
                room -= len(tokens)
        due = {}
        for request, hidden in zip(step, self._network.forward(list(step.values())), strict=True):
            if request.score_prompt and not request.output:
                self._score_prompt(request, hidden)
            request.computed += len(hidden)
            if request.computed >= len(request.prompt):
                due[request] = hidden[-1]
        if due:
            logprobs = self._network.logprobs(torch.stack(list(due.values())))
            for request, row in zip(due, logprobs, strict=True):
                self._append(request, row)

    def _score_prompt(self, request: Request, hidden: Tensor) -> None:
        following = request.prompt[request.computed + 1 :][: len(hidden)]
        for first in range(0, len(following), _SCORED_AT_ONCE):
            tokens = following[first : first + _SCORED_AT_ONCE]
            logprobs = self._network.logprobs(hidden[first : first + len(tokens)])
            request.prompt_scores += _scores(logprobs, tokens)

    def _append(self, request: Request, logprobs: Tensor) -> None:
        request.output += _scores(
            logprobs[None], [int(logprobs.argmax()) if request.only_token is None else request.only_token]
        )
        if request.stopped or len(request.output) >= request.max_tokens:
            self._running.remove(request)
            self._finished.append(request)
            request.done.set_result(None)


def _scores(logprobs: Tensor, tokens: list[int]) -> list[Score]:
    own, best = logprobs[range(len(tokens)), tokens], logprobs.max(-1)
    return list(map(Score, tokens, own.tolist(), best.indices.tolist(), best.values.tolist()))
