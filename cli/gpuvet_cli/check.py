"""`gpuvet check`: the gate for a pipeline."""

import functools
from typing import Annotated

import typer

from gpuvet.base.errors import BadInput
from gpuvet.gpus.catalog import load_catalog
from gpuvet.objects.labels import STARTUP_TAINT
from gpuvet_cli import hardware
from gpuvet_cli.manifests import Places, Runtime, read_manifests
from gpuvet_cli.options import NodeLabels, parse_labels
from gpuvet_cli.output import Exit, Format, OutputOption, print_json, progress, say, undecided_as


def check(
    files: Places,
    instance_types: hardware.InstanceTypes = None,
    gpus: hardware.Gpus = None,
    compute_capability: hardware.ComputeCapability = None,
    node_labels: NodeLabels = None,
    startup_taint: Annotated[
        str | None, typer.Option(metavar="KEY", help="The startup taint that the controller lifts.")
    ] = None,
    output: OutputOption = Format.TEXT,
    runtime: Runtime = "",
) -> None:
    """Lint Presets, serving manifests and NodePools against hardware, by default what each names itself."""
    from gpuvet.hub import read_checkpoint
    from gpuvet_cli.linting import check as rules

    taint = startup_taint and startup_taint.strip()
    if taint == "":
        raise BadInput(f"--startup-taint takes a taint's key, such as {STARTUP_TAINT}")
    manifests, labels = read_manifests(files), parse_labels(node_labels)
    with undecided_as(output, {"findings": []}):
        is_given = instance_types or gpus or compute_capability is not None or labels
        given = hardware.targets(instance_types, gpus, compute_capability, labels) if is_given else []
        for warning in hardware.known_types(instance_types)[1]:
            progress(f"warning: {warning}")
        where = rules.GivenHardware(given, labels, functools.cache(hardware.this_machine))
        findings = rules.check(manifests, where, read_checkpoint, load_catalog(), taint, runtime.strip())

    severities: list[str] = [finding.severity for finding in findings]
    if output is Format.JSON:
        print_json({"findings": [finding.to_json() for finding in findings]})
    else:
        for finding in findings:
            say(f"{finding.severity}: {finding.object}: {finding.message} [{finding.rule}]")
            say(*([f"  fix: {finding.fix}"] if finding.fix else []))
        errors, unknown, warnings = map(severities.count, ("error", "unknown", "warning"))
        say(f"errors: {errors}, could not tell: {unknown}, warnings: {warnings}")
    raise typer.Exit(
        Exit.NO if "error" in severities else Exit.COULD_NOT_TELL if "unknown" in severities else Exit.YES
    )
