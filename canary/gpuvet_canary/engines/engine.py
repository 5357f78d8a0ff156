"""All that differs between engines, behind one interface. Nothing above this folder knows which one runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.clock import Clock
from gpuvet_canary.engines import launch
from gpuvet_canary.engines.log import Log
from gpuvet_canary.engines.openai import wire
from gpuvet_canary.engines.openai.client import Client
from gpuvet_canary.engines.openai.server import Server, models_of
from gpuvet_canary.engines.sglang import launch as sglang_launch
from gpuvet_canary.engines.sglang.client import SglangClient
from gpuvet_canary.engines.sglang.log import SglangLog
from gpuvet_canary.engines.sglang.server import SglangServer
from gpuvet_canary.engines.transport import Transport
from gpuvet_canary.engines.vllm import client as vllm_client
from gpuvet_canary.engines.vllm import gguf
from gpuvet_canary.engines.vllm import launch as vllm_launch
from gpuvet_canary.engines.vllm import server as vllm_server
from gpuvet_canary.engines.vllm.log import EngineLog


@dataclass(frozen=True)
class Engine:
    prepare: Callable[[PresetSpec, Mapping[str, str], Clock, Callable[[str], None]], PresetSpec]
    """Fetches what the engine cannot fetch for itself, and gives the spec that names it."""
    command: Callable[[PresetSpec, int], list[str]]
    environment: Callable[[PresetSpec, Mapping[str, str]], dict[str, str]]
    log: Callable[[], Log]
    server: Callable[[Transport, Sequence[wire.Served]], Server]
    client: type[Client]


ENGINES = {
    "vllm": Engine(
        prepare=gguf.prepare,
        command=vllm_launch.engine_command,
        environment=vllm_launch.engine_environment,
        log=EngineLog,
        server=vllm_server.Server,
        client=vllm_client.Client,
    ),
    "sglang": Engine(
        prepare=sglang_launch.prepare,
        command=sglang_launch.engine_command,
        environment=launch.environment,
        log=SglangLog,
        server=SglangServer,
        client=SglangClient,
    ),
}


def recognise(transport: Transport) -> tuple[Server, type[Client]]:
    """A server that names no engine may be a gateway before vLLM, so it is asked in vLLM's way.

    What it then rejects or ignores is skipped.
    """
    served = models_of(transport)
    engine = ENGINES.get(str(served[0].owned_by) if served else "", ENGINES["vllm"])
    return engine.server(transport, served), engine.client
