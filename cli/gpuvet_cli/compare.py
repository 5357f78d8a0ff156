"""`gpuvet compare`"""

from typing import Annotated

import typer

from gpuvet.base.errors import BadInput
from gpuvet_cli.invocation import Invocation
from gpuvet_cli.options import Context, InFull, Kubeconfig
from gpuvet_cli.output import EXIT_OF_ANSWER, Format, OutputOption, print_json, undecided_as


def compare(
    current: Annotated[str, typer.Argument(metavar="PRESET", help="The one in use.")],
    candidate: Annotated[str, typer.Argument(metavar="PRESET", help="The one that may replace it.")],
    in_full: InFull = False,
    output: OutputOption = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Set a candidate Preset beside the current one: verdicts, fingerprints, kernels and load time."""
    from gpuvet.kube import Client
    from gpuvet_cli.cluster.snapshot import read_snapshot
    from gpuvet_cli.fleet import comparison
    from gpuvet_cli.fleet.overview import Scope
    from gpuvet_cli.render.comparison_text import write_comparison
    from gpuvet_cli.render.page import Page

    if current == candidate:
        raise BadInput(f"{current} is given twice", fix="name the current Preset, and then the candidate")
    with undecided_as(output, {"answer": "unknown"}):
        snapshot = read_snapshot(Client.connect(kubeconfig, context), Scope(presets=(current, candidate)))
    compared = comparison.compare(current, candidate, snapshot.entries())
    if output is Format.JSON:
        print_json(compared.to_json())
    else:
        page = Page.for_terminal(Invocation(kubeconfig, context))
        write_comparison(page, compared, in_full=in_full)
        print(page)
    raise typer.Exit(EXIT_OF_ANSWER[compared.answer])
