"""What vLLM says about itself, beyond the list of its models."""

import re
from collections.abc import Sequence

from gpuvet_canary.engines.openai import server, wire
from gpuvet_canary.engines.openai.server import if_offered
from gpuvet_canary.engines.transport import Transport

_CACHE_HITS = re.compile(r"^vllm:(?:gpu_)?prefix_cache_hits_total(?:\{.*\})? (\d[\d.]*(?:e\+\d+)?)$", re.M)
_CACHE_IS_OFF = re.compile(r'^vllm:cache_config_info\{.*enable_prefix_caching="False"', re.M)
_SPECULATES = re.compile(r"^vllm:spec_decode_", re.M)


class Server(server.Server):
    def __init__(self, transport: Transport, served: Sequence[wire.Served] | None = None) -> None:
        super().__init__(transport, served)
        self.version = if_offered(lambda: wire.call(transport, wire.Version, "/version").version)

    def has_no_cache(self) -> bool:
        return bool(_CACHE_IS_OFF.search(self._metrics()))

    def cache_hits(self) -> int | None:
        counts = _CACHE_HITS.findall(self._metrics())
        return int(sum(map(float, counts))) if counts else None

    def speculates(self) -> bool:
        return bool(_SPECULATES.search(self._metrics()))

    def _metrics(self) -> str:
        return if_offered(lambda: self.transport.text("/metrics")) or ""
