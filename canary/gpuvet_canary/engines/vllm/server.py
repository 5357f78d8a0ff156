"""What a server says about itself. Only the list of models is owed: a gateway may hide the rest."""

import re
from collections.abc import Callable
from typing import TypeVar

from gpuvet.base.schema import Json
from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.engines.transport import Transport
from gpuvet_canary.engines.vllm import wire

_CACHE_HITS = re.compile(r"^vllm:(?:gpu_)?prefix_cache_hits_total(?:\{.*\})? (\d[\d.]*(?:e\+\d+)?)$", re.M)
_CACHE_IS_OFF = re.compile(r'^vllm:cache_config_info\{.*enable_prefix_caching="False"', re.M)

_Value = TypeVar("_Value")


class Server:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        served = wire.call(transport, wire.Models, "/v1/models").data
        self.names = [model.id for model in served]
        """The base model comes first, and its LoRA adapters after it."""
        self._contexts = {model.id: model.max_model_len for model in served}
        self._served = served
        self.version = _if_offered(lambda: wire.call(transport, wire.Version, "/version").version)

    def context(self, model: str) -> int | None:
        return self._contexts.get(model)

    def adapters(self, model: str) -> list[str]:
        """The LoRA adapters of `model`. They may know it by another of its served names."""
        roots = [served.root for served in self._served if served.id == model and served.root]
        names = [model, *(served.id for served in self._served if served.root in roots)]
        return [served.id for served in self._served if served.parent in names and served.id not in names]

    def detokenize(self, body: Json) -> str | None:
        return _if_offered(lambda: wire.call(self.transport, wire.Detokenized, "/detokenize", body).prompt)

    def tokenize(self, body: Json) -> tuple[int, ...]:
        return tuple(
            _if_offered(lambda: wire.call(self.transport, wire.Tokens, "/tokenize", body).tokens) or ()
        )

    def has_no_cache(self) -> bool:
        """Whether it says that the prefix cache is off, which a model can bring about with no flag."""
        return bool(_CACHE_IS_OFF.search(_if_offered(lambda: self.transport.text("/metrics")) or ""))

    def cache_hits(self) -> int | None:
        """Prompt tokens served from the prefix cache since the start, over all engines."""
        counts = _CACHE_HITS.findall(_if_offered(lambda: self.transport.text("/metrics")) or "")
        return int(sum(map(float, counts))) if counts else None


def _if_offered(ask: Callable[[], _Value]) -> _Value | None:
    try:
        return ask()
    except Undecided as error:
        if error.cause in (Cause.SERVER_ERROR, Cause.ACCESS_DENIED):
            return None
        raise
