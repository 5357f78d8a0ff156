"""What stops an engine from starting though the hardware would do: the flags and the request disagree."""

from collections.abc import Iterator

from gpuvet.engines.flags import flags_of
from gpuvet.fitting.footprint import footprint
from gpuvet.fitting.rejections import rejections
from gpuvet.gpus.catalog import Catalog
from gpuvet.gpus.target import Target
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.capability import HOPPER, Capability
from gpuvet.objects.preset import PresetSpec

_MIG_BEFORE_HOPPER = Capability(8, 0)


def blockers(
    checkpoint: Checkpoint | None, spec: PresetSpec, target: Target, gib: float | None, catalog: Catalog
) -> Iterator[str]:
    """`gib` is the memory of one GPU, where that is known."""
    asked = footprint(checkpoint, spec)
    used = footprint(checkpoint, spec.model_copy(update={"gpus": 1}))
    if asked.gpus > spec.gpus:
        yield f"its flags take {asked.gpus} GPUs and it requests {spec.gpus}; set `gpus: {asked.gpus}`"
    flags = flags_of(spec)
    is_spread_too_little = gib and used.exceeds(gib * used.gpus_in_all) and not flags.facts.settings_file
    if gib and is_spread_too_little and not asked.exceeds(gib * asked.gpus_in_all):
        yield (
            f"it requests {spec.gpus} GPUs, and does not fit on the {used.gpus} that its flags use; "
            f"add {flags.names.tensor}={spec.gpus}"
        )
    yield from rejections(checkpoint, spec)
    if "/mig-" in spec.resource_name and _lacks_mig(target, catalog):
        yield f"it requests {spec.resource_name}, and the {target.product or 'GPU'} has no MIG"


def parallelism_is_known(spec: PresetSpec) -> bool:
    """Not where a variable or a wrapper sets it, nor where Ray may find GPUs on other nodes."""
    return starts_its_engine(spec) and flags_of(spec).facts.parallelism.is_known


def starts_its_engine(spec: PresetSpec) -> bool:
    """A wrapper may change the flags and the variables on their way."""
    return any(spec.engine in word for word in spec.command)


def _lacks_mig(target: Target, catalog: Catalog) -> bool:
    has, product = target.compute_capability, catalog.product(target.product or "")
    return (has < HOPPER and has != _MIG_BEFORE_HOPPER) or bool(product and product.no_mig)
