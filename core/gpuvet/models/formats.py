"""The weight formats of `data/formats.yaml`: what each is called by the tools, and what it asks of a GPU."""

from pathlib import Path

from gpuvet.base.documents import read_objects
from gpuvet.base.schema import UserModel
from gpuvet.objects.capability import NATIVE_FROM, OLDEST, Capability


class Caveat(UserModel):
    """A limit that depends on the engine's version. It warns, and the canary decides."""

    text: str
    engine: str | None = None
    """The only one that it is known of."""
    since: Capability | None = None
    below: Capability | None = None
    unless: Capability | None = None

    def applies(self, has: Capability) -> bool:
        return has >= (self.since or has) and not (self.below and has >= self.below) and has != self.unless


class WeightFormat(UserModel):
    title: str
    """Completes "its ... need compute capability 8.9"."""
    bits: int
    """The fewest that a weight takes."""
    native: str | None = None
    """The number format that a GPU must compute in."""
    caveat: Caveat | None = None
    methods: tuple[str, ...] = ()
    """Its names as a `quant_method`, or in a `--quantization` flag."""
    packings: tuple[str, ...] = ()
    """How compressed-tensors packed the files, for a config with no `config_groups` to say more."""

    @property
    def native_from(self) -> Capability:
        return NATIVE_FROM[self.native] if self.native else OLDEST


(_TABLE,) = read_objects(Path(__file__).parents[1] / "data" / "formats.yaml")
FORMATS = {name: WeightFormat.model_validate(entry) for name, entry in _TABLE.items()}


def weight_format(name: str) -> WeightFormat:
    """An unknown format adds no need, since refusing a healthy node is as bad as passing a broken one."""
    caveat = Caveat(text=f"the quantization {name} is not known, so it adds no requirement")
    return FORMATS.get(name) or WeightFormat(title=f"{name} weights", bits=1, caveat=caveat)
