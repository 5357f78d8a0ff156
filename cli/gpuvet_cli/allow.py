"""`gpuvet allow`"""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from gpuvet.base.errors import BadInput
from gpuvet_cli.invocation import Invocation
from gpuvet_cli.options import Context, Kubeconfig
from gpuvet_cli.output import Exit, say

if TYPE_CHECKING:
    from gpuvet.records.allowance import Allowance
    from gpuvet_cli.cluster.overrides import Overridden

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}

_Terms = Callable[[datetime], "Allowance | None"]
"""Gives the allowance that begins at that time, or None where it is to be revoked."""


def allow(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="PRESET|KIND/NAME", help="A Preset, with --node; or pod/, deploy/ or any other workload."
        ),
    ] = None,
    node: Annotated[list[str] | None, typer.Option("--node", metavar="NODE", help="Repeatable.")] = None,
    selector: Annotated[
        str | None, typer.Option("--selector", "-l", help="Choose pods by their labels, as kubectl does.")
    ] = None,
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="The workload's. Default: the kubeconfig's.")
    ] = None,
    duration: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Such as 90m, 4h or 2d.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why. `gpuvet explain` shows it.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="End the allowance now.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Make nodes eligible, or keep guarded pods in service, for a limited time and whatever their verdict."""
    invocation = Invocation(kubeconfig, context)
    match (target or "").split("/"), node, selector:
        case [preset], [_, *_], None if preset and not namespace:
            _allow_nodes(preset, node or [], _terms(duration, reason, revoke), invocation)
        case [kind, name], None, None if kind and name:
            _allow_pods((kind, name), namespace, _terms(duration, reason, revoke), invocation)
        case [""], None, str(labels) if labels.strip():
            _allow_pods(labels, namespace, _terms(duration, reason, revoke), invocation)
        case _:
            raise BadInput(
                "name one thing to allow",
                fix="give PRESET --node NODE for nodes; for pods give pod/NAME, deploy/NAME or -l SELECTOR, "
                "with -n NAMESPACE",
            )


def _allow_nodes(preset: str, nodes: list[str], terms: _Terms, invocation: Invocation) -> None:
    from gpuvet.kube import Client
    from gpuvet_cli.cluster import requests
    from gpuvet_cli.cluster.lookup import find_node

    client = Client.connect(invocation.kubeconfig, invocation.context)
    # A client learns the API server's clock from an answer.
    find_node(client, nodes[0])
    allowance = terms(client.now())
    requests.allow(client, preset, nodes, allowance)
    term = f"allowed until {allowance.until.isoformat()}" if allowance else "no longer allowed"
    say(f"{preset} on {', '.join(nodes)} is {term}.")


def _allow_pods(
    which: tuple[str, str] | str, namespace: str | None, terms: _Terms, invocation: Invocation
) -> None:
    """`which` is a kind and a name, or a selector."""
    from gpuvet.kube import Client
    from gpuvet.kube.client import default_namespace
    from gpuvet_cli.cluster.overrides import override, pods_of, pods_selected

    client = Client.connect(invocation.kubeconfig, invocation.context)
    namespace = namespace or default_namespace(invocation.kubeconfig, invocation.context)
    pods = (
        pods_selected(client, namespace, which)
        if isinstance(which, str)
        else pods_of(client, namespace, *which)
    )
    allowance = terms(client.now())
    done = override(client, pods, allowance)
    if not pods:
        say(f"It has no pods in the namespace {namespace}. `-l SELECTOR` chooses pods by their labels.")
    else:
        say(*(_granted(done, allowance) if allowance else _revoked(done)))
    say(*(f"Could not change {pod}: {why}" for pod, why in done.refused.items()))
    is_short = allowance and (done.too_old or not done.changed)
    raise typer.Exit(Exit.COULD_NOT_TELL if done.refused else Exit.NO if is_short else Exit.YES)


def _granted(done: "Overridden", allowance: "Allowance") -> Iterator[str]:
    if done.changed:
        yield f"Until {allowance.until.isoformat()}, these pods' guards report and do not gate:"
        yield from (f"  {pod}" for pod in done.changed)
        yield "That takes effect within about a minute, with no restart. Pods made later are not covered."
    if done.too_old:
        yield "These pods have an older guard, which cannot read an override and still gates:"
        yield from (f"  {pod}" for pod in done.too_old)
        yield "Apply their workload through `gpuvet protect` again, with --audit to stop the gating."
    if done.ungated:
        yield f"No guard gates these, so they were left alone: {', '.join(done.ungated)}"


def _revoked(done: "Overridden") -> Iterator[str]:
    if done.changed:
        yield "These pods' guards gate again within about a minute:"
        yield from (f"  {pod}" for pod in done.changed)
    elif not done.refused:
        yield "No pod had an override."


def _terms(duration: str | None, reason: str | None, revoke: bool) -> _Terms:
    from gpuvet.base.schema import parse
    from gpuvet.records.allowance import Allowance

    if revoke:
        return lambda _: None
    if not (duration and (reason or "").strip()):
        raise BadInput("an allowance needs both --for TIME and --reason TEXT")
    length = _duration(duration)
    return lambda now: parse(
        Allowance, {"until": now.replace(microsecond=0) + length, "reason": reason}, "allow"
    )


def _duration(text: str) -> timedelta:
    from gpuvet.records.allowance import LONGEST

    if re.fullmatch(r"([0-9]{1,7}[smhd]){1,4}", text):
        duration = timedelta(seconds=sum(int(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+)(\w)", text)))
        if timedelta() < duration <= LONGEST:
            return duration
    raise BadInput(
        f"--for takes a time such as 90m, 4h or 2d, of at most {LONGEST.days} days, and not {text!r}"
    )
