"""Can a Preset run natively on some hardware? Only what is certain refuses; the rest is a warning."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, Self

from pydantic import Field

from gpuvet.base.schema import Model
from gpuvet.base.text import counted
from gpuvet.engines.dialect import Names
from gpuvet.engines.flags import flags_of
from gpuvet.fitting.blockers import blockers, rejections, starts_its_engine
from gpuvet.fitting.footprint import Footprint, footprint
from gpuvet.fitting.needs import Requirement, caveats, rejects_float16, requirements
from gpuvet.fitting.suggestions import changes_that_fit, memory_finding, memory_warnings, suggest_pools
from gpuvet.gpus.catalog import Catalog
from gpuvet.gpus.matching import mig_profile, slice_mib
from gpuvet.gpus.target import Target
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.capability import BF16, Capability
from gpuvet.objects.preset import PresetSpec

Cause = Literal["Capability", "Memory", "GpuCount"]

_OLDEST_DRIVER = 580
_MOST_GPUS_A_NODE = 8


class Fit(Model):
    fits: bool
    compute_capability: Capability
    compute_capability_required: Capability
    reason: str
    instance_type: str | None = Field(None, description="The pool, where it fits.")
    warnings: tuple[str, ...] = ()
    blockers: tuple[str, ...] = Field((), exclude=True, description="The warnings that mean it cannot start.")
    rejections: tuple[str, ...] = Field(
        default=(), exclude=True, description="The blockers that hold on any hardware."
    )
    cause: Cause | None = None
    fallback: Literal["refuse", "test"] = "refuse"
    problem: str | None = Field(default=None, exclude=True, description="The reason, less its fix.")
    fix: str | None = None

    @property
    def worth_testing(self) -> bool:
        """Whether a canary should run."""
        return self.fits or (self.cause == "Capability" and self.fallback == "test")

    def stopped_by(self, causes: Sequence[str], name: str, target: Target) -> Self:
        """A refusal if anything stops the engine. A node is not refused so: its canary finds that out."""
        if not (causes and self.worth_testing):
            return self
        reason = f"{name} cannot start on {target.name}: {'; also, '.join(causes)}"
        words = {"reason": reason, "problem": reason, "fix": None, "instance_type": None}
        warnings = tuple(warning for warning in self.warnings if warning not in causes)
        return self.model_copy(update={"fits": False, "fallback": "refuse", "warnings": warnings, **words})


def requirement(checkpoint: Checkpoint | None, spec: PresetSpec) -> Requirement:
    """The highest need of the checkpoint, the flags and `spec.requirements`."""
    return requirements(checkpoint, spec)[0]


def judge_fit(
    name: str, checkpoint: Checkpoint | None, spec: PresetSpec, target: Target, catalog: Catalog
) -> Fit:
    """`spec` is the one after overrides. `checkpoint` is None where it could not be read."""
    needs, size = requirements(checkpoint, spec), footprint(checkpoint, spec)
    has, need = target.compute_capability, needs[0]
    gib = _gib_per_gpu(target, spec)
    capabilities = f"{need} and {_gpu(target)} has {has}"

    # Capability comes last, since `fallback: test` waives it and must not waive the others.
    cause: Cause | None = None
    if target.count is not None and target.count < size.gpus:
        cause, finding = "GpuCount", f"it needs {counted(size.gpus, 'GPU')} and the node has {target.count}"
        other_ways = ["fewer GPUs with less parallelism"]
    elif gib is not None and size.exceeds(gib * size.gpus_in_all):
        cause, finding = "Memory", memory_finding(size, gib, _slice(spec, target) or _gpu(target))
        other_ways = _ways_to_more_memory(checkpoint, spec, gib, target)
    elif has < need.compute_capability:
        cause, finding = "Capability", capabilities
        other_ways = _ways_to_lower(
            needs, has, flags_of(spec).names, takes_half=not rejects_float16(checkpoint)
        )

    problem = way_out = None
    if cause is None:
        reason = f"{name} fits {target.name}: {capabilities}."
    else:
        if cause != "Capability" and has < need.compute_capability:
            finding += f"; also, {capabilities}"
        ways = other_ways
        if not (cause == "Memory" and _slice(spec, target)):
            ways = [_better_pool(cause, need.compute_capability, size, target, catalog), *ways]
        problem, way_out = f"{name} does not fit {target.name}: {finding}", ", or ".join(ways)
        reason = f"{problem}. Use {way_out}."
    blocking = tuple(blockers(checkpoint, spec, target, gib, catalog))
    return Fit(
        fits=cause is None,
        compute_capability=has,
        compute_capability_required=need.compute_capability,
        reason=reason,
        instance_type=None if cause else target.instance_type,
        warnings=(
            *(caveats(checkpoint, spec, has) if checkpoint else ()),
            *(memory_warnings(checkpoint, spec, gib) if gib else ()),
            *blocking,
            *_driver_warning(target, flags_of(spec).dialect.title),
        ),
        blockers=blocking,
        rejections=tuple(rejections(checkpoint, spec)) if starts_its_engine(spec) else (),
        cause=cause,
        fallback=spec.fallback,
        problem=problem,
        fix=way_out and f"use {way_out}",
    )


def _gib_per_gpu(target: Target, spec: PresetSpec) -> float | None:
    sizes = filter(None, (target.memory_mib, slice_mib(spec.resource_name)))
    return min((mib / 1024 for mib in sizes), default=None)


def _gpu(target: Target) -> str:
    return f"the {target.product or 'GPU'}"


def _slice(spec: PresetSpec, target: Target) -> str | None:
    profile = mig_profile(spec.resource_name) or mig_profile(target.product or "")
    return profile and f"a mig-{profile} slice"


def _ways_to_more_memory(
    checkpoint: Checkpoint | None, spec: PresetSpec, gib: float, target: Target
) -> list[str]:
    # One process cannot span MIG slices.
    is_slice = _slice(spec, target)
    larger, gpus = (["a larger MIG slice"], 1) if is_slice else ([], target.count or _MOST_GPUS_A_NODE)
    return [*larger, *changes_that_fit(checkpoint, spec, gib, gpus), "a smaller checkpoint"]


def _ways_to_lower(needs: list[Requirement], has: Capability, names: Names, *, takes_half: bool) -> list[str]:
    """The changes that, together, remove every unmet need; none where only other hardware does."""
    unmet = {need.origin for need in needs if need.compute_capability > has}
    if "engine" in unmet:
        return []
    dtype = f"{names.dtype}={'half' if takes_half else 'float32'}"
    if "checkpoint" in unmet or unmet == {"declared"}:
        older = "an FP16 checkpoint" if takes_half else f"an unquantized checkpoint with {dtype}"
        return ["a BF16 checkpoint" if has >= BF16 else older]
    changes = {"flag": f"no {names.quantization}", "dtype": dtype, "declared": "a lower requirement"}
    return [" and ".join(change for origin, change in changes.items() if origin in unmet)]


def _better_pool(cause: Cause, need: Capability, size: Footprint, target: Target, catalog: Catalog) -> str:
    here = catalog.instance_type(target.instance_type or "")
    names = suggest_pools(catalog, here and here.cloud, need, size)
    kinds = {
        "Capability": f"of {need} or above",
        "Memory": "with more GPU memory",
        "GpuCount": f"with {counted(size.gpus, 'GPU')} a node",
    }
    return f"a pool {kinds[cause]}" + (f" ({', '.join(names)})" if names else "")


def _driver_warning(target: Target, engine: str) -> Iterator[str]:
    major = re.match(r"[0-9]{1,4}", target.driver or "")
    if major and int(major[0]) < _OLDEST_DRIVER:
        yield f"current {engine} builds need driver {_OLDEST_DRIVER}, and {target.name} has {major[0]}"
