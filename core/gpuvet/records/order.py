"""What the controller, or the command line, asks of one canary run."""

from gpuvet.base.schema import Model
from gpuvet.gpus.target import Target
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec


class Deadlines(Model):
    """Seconds for each phase. A slow download must not eat the time that the probes need."""

    download: float = 3600
    load: float = 1800
    probes: float = 600

    @property
    def total(self) -> float:
        return self.download + self.load + self.probes


class Order(Model):
    name: str
    """What messages call the preset."""
    spec: PresetSpec
    """After overrides, and with `revision` pinned where it is known."""
    target: Target | None = None
    """Where given, the canary does the fit before it starts the engine."""
    checkpoint: Checkpoint | None = None
    """What the controller read. Its formats choose the tolerances."""
    url: str | None = None
    """A running server to judge. `spec.model` is then the served name."""
    gentle: bool = False
    """The server has real traffic: send only what cannot slow it, fill its cache or exhaust its memory."""
    knows_the_answer: bool = False
    """This checkpoint has answered the built-in question on some node, so a wrong answer is the node's."""
    deadlines: Deadlines = Deadlines()
    """For each engine."""
    gpus: int | None = None
    """How many GPUs the canary holds, where that is more than one engine takes. Each is then tested."""
    side_by_side: bool = True
    """Whether there is memory for several engines at once."""
