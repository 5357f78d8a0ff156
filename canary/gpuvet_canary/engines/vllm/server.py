"""What vLLM says about itself, beyond the list of its models."""

from collections.abc import Sequence

from gpuvet_canary.engines.metrics import EngineMetrics, read_metrics
from gpuvet_canary.engines.openai import wire
from gpuvet_canary.engines.openai.server import ModelServer, if_offered
from gpuvet_canary.engines.transport import Transport


class VllmServer(ModelServer):
    def __init__(self, transport: Transport, served: Sequence[wire.Served]) -> None:
        super().__init__(transport, served)
        self.version = if_offered(lambda: wire.call(transport, wire.Version, "/version").version)

    def metrics(self) -> EngineMetrics:
        return read_metrics(if_offered(lambda: self.transport.text("/metrics")) or "")
