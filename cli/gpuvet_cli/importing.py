"""`gpuvet import`: other systems' manifests as Presets."""

import typer

from gpuvet.gpus.catalog import load_catalog
from gpuvet_cli.manifests import Places, Runtime, Syntax, SyntaxOption, print_document, read_manifests
from gpuvet_cli.output import Exit, progress


def import_presets(files: Places, output: SyntaxOption = Syntax.YAML, runtime: Runtime = "") -> None:
    """Turn Deployments and KAITO, KServe or OME manifests into Presets, for `kubectl apply -f -`."""
    from gpuvet.hub import read_checkpoint
    from gpuvet_cli.stacks.conversion import IMPORTABLE, convert
    from gpuvet_cli.stacks.ome_matching import Pairing

    manifests = read_manifests(files)
    conversions = convert(manifests, load_catalog(), Pairing(manifests, read_checkpoint, runtime.strip()))
    if not conversions:
        raise manifests.nothing_to("import", IMPORTABLE)
    for draft in (conversion.draft for conversion in conversions):
        for _, why in draft.gaps:
            progress(f"not imported: {draft.origin}: {why}")
        for note in () if draft.gaps else draft.notes:
            progress(f"warning: {draft.origin}: {note}")
    presets = [preset for conversion in conversions if (preset := conversion.preset)]
    print_document({"apiVersion": "v1", "kind": "List", "items": presets}, output)
    gaps = {kind for conversion in conversions for kind, _ in conversion.draft.gaps}
    raise typer.Exit(Exit.NO if gaps - {"missing"} else Exit.COULD_NOT_TELL if gaps else Exit.YES)
