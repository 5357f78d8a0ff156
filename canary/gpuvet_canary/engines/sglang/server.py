"""What SGLang says about itself. In 0.5.5 that includes its API key, so only a few fields are kept."""

from collections.abc import Sequence
from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from gpuvet.base.schema import Json
from gpuvet_canary.engines.openai import wire
from gpuvet_canary.engines.openai.server import ModelServer, if_offered
from gpuvet_canary.engines.transport import Transport


class _ServerInfo(BaseModel):
    version: str | None = None
    disable_radix_cache: bool | None = None
    max_req_input_len: int | None = None
    reasoning_parser: str | None = None
    enable_deterministic_inference: bool | None = None


class _ModelInfo(BaseModel):
    is_generation: bool = True


_Info = TypeVar("_Info", bound=BaseModel)


class SglangServer(ModelServer):
    title = "SGLang"

    def __init__(self, transport: Transport, served: Sequence[wire.ServedModel]) -> None:
        super().__init__(transport, served)
        model = self._info(_ModelInfo, "model_info")
        self._settings = self._info(_ServerInfo, "server_info") or _ServerInfo()
        self.version = self._settings.version
        self.is_known = self.version is not None
        self.has_native_api = model is not None
        """A gateway may pass on only the OpenAI routes."""
        self.writes_text = model is None or model.is_generation

    @property
    def has_fixed_seeds(self) -> bool:
        """Whether requests with no seed of their own all draw alike."""
        return bool(self._settings.enable_deterministic_inference)

    def promises(self, probe: str) -> bool:
        """With a reasoning parser, some versions apply a schema only after the end of a thought."""
        return self.is_known and not (probe == "json-schema" and self._settings.reasoning_parser)

    def context(self, model: str) -> int | None:
        """SGLang starts with a KV cache that is too small for its context, and rejects what exceeds it."""
        return min(filter(None, (super().context(model), self._settings.max_req_input_len)), default=None)

    def detokenize(self, body: Json) -> str | None:
        return super().detokenize(body | {"skip_special_tokens": False})

    def has_no_cache(self) -> bool:
        return bool(self._settings.disable_radix_cache)

    def _info(self, shape: type[_Info], name: str) -> _Info | None:
        """1.0 warns of the older path at each use, and 0.5.5 has no other."""
        asked = (partial(wire.call, self.transport, shape, path) for path in (f"/{name}", f"/get_{name}"))
        return next(filter(None, map(if_offered, asked)), None)
