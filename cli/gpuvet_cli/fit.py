"""`gpuvet fit`: can a model run natively on some hardware?"""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from gpuvet.base.errors import CouldNotTell
from gpuvet.base.schema import Json
from gpuvet.engines.flags import flags_of, parallel_gpus
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.target import Target
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import EnvVar, PresetSpec, Requirements
from gpuvet.records.order import weights_gib
from gpuvet_cli import hardware
from gpuvet_cli.options import EngineOption, NodeLabels, PresetFile, model_and_args, named_spec, parse_labels
from gpuvet_cli.output import Exit, Format, OutputOption, print_json, progress, say, undecided_as

if TYPE_CHECKING:
    from gpuvet.fitting.fit import Fit
    from gpuvet_cli.fleet.estimate import Estimate

_FLAGS = "Flags"
"""The cause where the hardware would do, and the engine rejects a flag."""
_UNDECIDED: Json = dict.fromkeys(
    ("fits", "computeCapability", "computeCapabilityRequired", "reason", "instanceType")
)


def fit(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[MODEL] [-- ENGINE_ARGS]", help="A Hub id or a folder, and the flags it is served with."
        ),
    ] = None,
    file: PresetFile = None,
    instance_types: hardware.InstanceTypes = None,
    gpus: hardware.Gpus = None,
    compute_capability: hardware.ComputeCapability = None,
    node_labels: NodeLabels = None,
    output: OutputOption = Format.TEXT,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Also give the cost of testing it on --nodes such nodes.")
    ] = False,
    nodes: Annotated[int, typer.Option(min=1, max=10**6, help="For --estimate.")] = 100,
    concurrent: Annotated[int, typer.Option(min=1, help="For --estimate: canary.maxConcurrent.")] = 4,
    download_rate: Annotated[
        int, typer.Option(min=1, metavar="MIB", help="For --estimate: a node's MiB a second.")
    ] = 200,
    engine: EngineOption = None,
) -> None:
    """Say whether a model runs natively on some hardware, by default this machine. No weights are fetched."""
    from gpuvet.fitting.fit import judge_fit
    from gpuvet.fitting.suggestions import WEIGHTS_NOT_COUNTED

    model, args = model_and_args(words or [])
    name, spec = named_spec(model, file, engine)
    spec = spec.model_copy(update={"args": (*spec.args, *args)})
    if file is None:
        flags = flags_of(spec)
        longer = EnvVar(name=flags.dialect.longer_context, value=os.environ.get(flags.dialect.longer_context))
        spec = spec.model_copy(update={"gpus": parallel_gpus(flags), "env": (longer,)})
    labels = parse_labels(node_labels)

    with undecided_as(output, _UNDECIDED):
        targets = hardware.targets(instance_types, gpus, compute_capability, labels, spec.resource_name)
        specs = [hardware.spec_for(spec, target, labels) for target in targets]
        checkpoint, unread = _read(spec)
        cause = unread and unread.problem
        warnings = [f"judged by the Preset's requirements alone: {cause}"] if unread else []
        warnings += [WEIGHTS_NOT_COUNTED] if unread and not spec.requirements.weights_gib else []
        warnings += hardware.unknown_classes(spec, targets, labels)
        warnings += hardware.known_types(instance_types)[1]
        pairs = zip(specs, targets, strict=True)
        fits = [judge_fit(name, checkpoint, *pair, load_catalog()) for pair in pairs]
        fits = [fit.stopped_by(fit.rejections, name, on) for fit, on in zip(fits, targets, strict=True)]
        chosen = next((fit for fit in fits if fit.fits), fits[0])
        # Declared sizes can refuse, but say nothing of the capability that its format needs.
        if unread and chosen.fits and spec.requirements.min_compute_capability is None:
            raise CouldNotTell(f"{cause}", fix="set requirements.minComputeCapability to judge without it")
        cost = None
        if estimate and chosen.worth_testing:
            at = fits.index(chosen)
            cost = _cost(specs[at], checkpoint, targets[at], nodes, concurrent, download_rate)

    skipped = [(target.name, fit) for target, fit in zip(targets, fits, strict=True) if not fit.fits]
    _report(chosen, skipped if len(fits) > 1 else [], [*warnings, *chosen.warnings], output, cost)
    raise typer.Exit(Exit.YES if chosen.fits else Exit.NO)


def _read(spec: PresetSpec) -> tuple[Checkpoint | None, CouldNotTell | None]:
    from gpuvet.hub import read_checkpoint

    try:
        return read_checkpoint(spec), None
    except CouldNotTell as error:
        if spec.requirements == Requirements():
            raise
        return None, error


def _cost(
    spec: PresetSpec, checkpoint: Checkpoint | None, target: Target, nodes: int, concurrent: int, rate: int
) -> "Estimate":
    from gpuvet_cli.fleet.estimate import estimate

    if (weights := weights_gib(spec, checkpoint)) is None:
        raise CouldNotTell(
            "the size of the weights is unknown", fix="set requirements.weightsGiB in a Preset"
        )
    return estimate(weights, spec.gpus, target.count, nodes, concurrent, rate)


def _report(
    chosen: "Fit",
    skipped: list[tuple[str, "Fit"]],
    warnings: list[str],
    output: Format,
    cost: "Estimate | None",
) -> None:
    reasons = [fit.reason for _, fit in skipped] if skipped and not chosen.fits else [chosen.reason]
    if not chosen.fits and chosen.worth_testing:
        warnings = [*warnings, "the Preset has `fallback: test`, so the canary runs anyway and decides"]
    if output is Format.JSON:
        others = [{"name": name, "cause": fit.cause or _FLAGS, "reason": fit.reason} for name, fit in skipped]
        details: Json = {"reason": " ".join(reasons), "warnings": warnings, "skipped": others}
        details |= {} if chosen.fits else {"cause": chosen.cause or _FLAGS}
        print_json(_UNDECIDED | chosen.to_json() | details | ({"estimate": cost.to_json()} if cost else {}))
        return
    say(*reasons)
    if chosen.fits:
        say(*(f"Skipped: {fit.reason}" for _, fit in skipped))
    if cost:
        from gpuvet_cli.fleet.estimate import describe

        say(*describe(cost))
    for warning in warnings:
        progress(f"warning: {warning}")
