"""`gpuvet recheck`, `allow`, `pause` and `resume`"""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from gpuvet.base.errors import BadInput
from gpuvet_cli.options import Context, Kubeconfig
from gpuvet_cli.output import say

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_NODE_OPTION = typer.Option("--node", metavar="NODE", help="Repeatable.")


def recheck(
    preset: Annotated[str | None, typer.Argument(help="Left out: every Preset on the nodes named.")] = None,
    node: Annotated[list[str] | None, _NODE_OPTION] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Run canaries again. For a whole Preset, also resolve its commit and image digest anew."""
    from gpuvet.kube import Client
    from gpuvet_cli.cluster import requests

    if preset is None and not node:
        raise BadInput("name a Preset, or --node NODE, or both")
    requests.recheck(Client.connect(kubeconfig, context), preset, node or [], datetime.now(UTC))
    where = ", ".join(node) if node else "every node"
    say(f"{preset or 'Every Preset'} will be tested again on {where}.")
    if not node:
        say("If its Hub branch has moved, every node is pending until it passes on the new commit.")


def allow(
    preset: str,
    node: Annotated[list[str], _NODE_OPTION],
    duration: Annotated[
        str | None, typer.Option("--for", metavar="TIME", help="Such as 90m, 4h or 2d.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="Why. It goes into the report and an Event.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="End the allowance now.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Make nodes eligible for a limited time, whatever their verdict."""
    from gpuvet.base.schema import parse
    from gpuvet.kube import Client
    from gpuvet.records.allowance import Allowance
    from gpuvet_cli.cluster import requests

    allowance = None
    if not revoke:
        if not duration or not (reason or "").strip():
            raise BadInput("an allowance needs both --for TIME and --reason TEXT")
        until = datetime.now(UTC).replace(microsecond=0) + _duration(duration)
        allowance = parse(Allowance, {"until": until, "reason": reason}, "allow")
    requests.allow(Client.connect(kubeconfig, context), preset, node, allowance)
    term = f"allowed until {allowance.until.isoformat()}" if allowance else "no longer allowed"
    say(f"{preset} on {', '.join(node)} is {term}.")


def pause(
    reason: Annotated[str, typer.Option(help="Why. Waiting nodes show it.")] = "no reason given",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Start no more canaries. Verdicts are still withdrawn when they stop being true."""
    from gpuvet.kube import Client
    from gpuvet_cli.cluster import requests

    requests.pause(Client.connect(kubeconfig, context), reason)
    say("Paused. Running canaries finish, and no others start until `gpuvet resume`.")


def resume(kubeconfig: Kubeconfig = None, context: Context = None) -> None:
    """End a pause."""
    from gpuvet.kube import Client
    from gpuvet_cli.cluster import requests

    requests.pause(Client.connect(kubeconfig, context), None)
    say("Resumed.")


def _duration(text: str) -> timedelta:
    from gpuvet.records.allowance import LONGEST

    if re.fullmatch(r"([0-9]{1,7}[smhd]){1,4}", text):
        duration = timedelta(seconds=sum(int(n) * _UNITS[unit] for n, unit in re.findall(r"(\d+)(\w)", text)))
        if timedelta() < duration <= LONGEST:
            return duration
    raise BadInput(
        f"--for takes a time such as 90m, 4h or 2d, of at most {LONGEST.days} days, and not {text!r}"
    )
