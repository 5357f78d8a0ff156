"""The little of a serving pod that decisions need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from gpuvet.objects.preset import EnvVar
from gpuvet.records.guard import GuardVerdict


@dataclass(frozen=True, slots=True)
class Guard:
    port: int
    gates: bool
    """Whether its container is ready only while its verdict is `pass`."""
    ready: bool
    said: GuardVerdict | None = None
    is_unreachable: bool = False


@dataclass(frozen=True, slots=True)
class Replica:
    """A container that serves a model."""

    identity: str
    """Its pod's namespace and name, and when it started."""
    namespace: str
    node: str
    address: str
    started: datetime
    labels: Mapping[str, str]
    image: str
    image_digest: str | None
    gpus: Mapping[str, str]
    port: str
    served_name: str
    model: str | None
    """As the engine was given it. None where the command cannot be read."""
    origin: str | None = None
    """Where that path's content comes from, if a volume or an init container says."""
    args: Sequence[str] = field(default=(), repr=False)
    env: Sequence[EnvVar] = field(default=(), repr=False)
    name: str = ""
    """Its pod's."""
    ready: bool = True
    guard: Guard | None = None
    engine: str = "vllm"
    has_claims: bool = False
    """It gets devices through Dynamic Resource Allocation."""

    @property
    def is_running(self) -> bool:
        return bool(self.address)

    @property
    def url(self) -> str:
        return self.url_of(self.port)

    def url_of(self, port: int | str) -> str:
        host = f"[{self.address}]" if ":" in self.address else self.address
        return f"http://{host}:{port}"
