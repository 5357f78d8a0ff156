"""`gpuvet explain`"""

from typing import TYPE_CHECKING, Annotated

import typer

from gpuvet.base.errors import BadInput
from gpuvet.records.causes import Cause
from gpuvet_cli.invocation import Invocation
from gpuvet_cli.options import Context, InFull, Kubeconfig, Presets
from gpuvet_cli.output import Format, OutputOption, print_json, undecided_as

if TYPE_CHECKING:
    from gpuvet_cli.fleet.node_explanation import NodeExplanation
    from gpuvet_cli.fleet.pod_explanation import PodExplanation

_NODE, _POD = ("", "node", "nodes", "no"), ("pod", "pods", "po")


def explain(
    target: Annotated[str, typer.Argument(metavar="NODE|pod/NAME", help="What to explain.")],
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="The pod's. Default: the kubeconfig's.")
    ] = None,
    preset: Presets = None,
    in_full: InFull = False,
    output: OutputOption = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say why a node is in its states, or why a pod has no node, and what to do next."""
    from gpuvet_cli.fleet.node_explanation import NodeExplanation
    from gpuvet_cli.render.explain_text import write_node, write_pod
    from gpuvet_cli.render.page import Page

    kind, _, name = target.rpartition("/")
    if kind.lower() not in (*_NODE, *_POD) or not name:
        raise BadInput(f"cannot explain {target}", fix="give a node's name, or pod/NAME")
    is_pod, invocation = kind.lower() in _POD, Invocation(kubeconfig, context)
    if is_pod and preset:
        raise BadInput("--preset is for a node", fix="a pod names its own Presets")
    with undecided_as(output, {"pod" if is_pod else "node": name}):
        told = _pod(name, namespace, invocation) if is_pod else _node(name, preset or [], invocation)
    if output is Format.JSON:
        print_json(told.to_json())
        return
    page = Page.for_terminal(invocation)
    if isinstance(told, NodeExplanation):
        write_node(page, told, in_full=in_full or bool(preset))
    else:
        write_pod(page, told, in_full=in_full)
    print(str(page).rstrip())


def _node(name: str, presets: list[str], invocation: Invocation) -> "NodeExplanation":
    from gpuvet.kube import Client
    from gpuvet_cli.cluster.snapshot import read_snapshot
    from gpuvet_cli.fleet.overview import Scope

    client = Client.connect(invocation.kubeconfig, invocation.context)
    try:
        return read_snapshot(client, Scope(presets, [name])).explain(name)
    except BadInput as error:
        if error.cause == Cause.NO_SUCH_NODE:
            raise BadInput(error.problem, fix=f"for a pod, write pod/{name}") from None
        raise


def _pod(name: str, namespace: str | None, invocation: Invocation) -> "PodExplanation":
    from gpuvet.kube import Client
    from gpuvet.kube.client import default_namespace
    from gpuvet_cli.cluster.snapshot import read_snapshot
    from gpuvet_cli.cluster.workloads import read_workload
    from gpuvet_cli.fleet.overview import Scope
    from gpuvet_cli.fleet.pod_explanation import explain_pod

    client = Client.connect(invocation.kubeconfig, invocation.context)
    pod = read_workload(
        client, namespace or default_namespace(invocation.kubeconfig, invocation.context), name
    )
    fleet = read_snapshot(client, Scope())
    return explain_pod(pod, list(fleet.nodes.values()), fleet.view, fleet.presets, fleet.installation)
