"""What an operator can do next, for each state and cause."""

from gpuvet.base.schema import Model
from gpuvet.base.text import some
from gpuvet.records.causes import FIXES, Cause
from gpuvet_cli.fleet.installation import Installation
from gpuvet_cli.fleet.overview import Cell


class Advice(Model):
    text: str
    command: str | None = None


_COMMANDS: dict[str | None, str] = {
    Cause.PAUSED: "gpuvet resume",
    Cause.CORDONED: "kubectl uncordon {node}",
    Cause.NODE_NOT_READY: "kubectl describe node {node}",
    **dict.fromkeys(
        (Cause.TESTING, Cause.RESOLVING, Cause.COMPUTING_REFERENCE, Cause.HARDWARE_CHANGED),
        "gpuvet status --wait -p {preset} --node {node}",
    ),
    Cause.REFERENCE_FAILED: "gpuvet recheck {preset}",
    Cause.SUSPECT_PRESET: "gpuvet status -p {preset} --state failed",
}
_NOT_RETRIED = (Cause.GPU_LOST, Cause.GPU_UNREADABLE, Cause.INVALID_PRESET)


def about_gpuvet(installation: Installation) -> list[Advice]:
    """What holds up every node."""
    steps = []
    if installation.is_leaderless:
        text = "No controller is running, so labels and reports stay as they are."
        steps.append(Advice(text=text, command=_pods(installation, "controller")))
    if trouble := installation.trouble:
        extent = "cannot work" if trouble.is_total else "cannot do all of its work"
        text = f"The controller {extent}: {trouble.message}"
        if trouble.namespaces:
            text += f". That holds up the Presets in {some(trouble.namespaces)}."
        logs = f"kubectl logs -n {installation.namespace} -l app.kubernetes.io/component=controller"
        steps.append(Advice(text=text, command=logs))
    if installation.paused is not None:
        steps.append(Advice(text=f"Canaries are paused: {installation.paused}", command="gpuvet resume"))
    return steps


def about_agent(node: str, installation: Installation) -> Advice:
    return Advice(
        text=Cause.NO_AGENT.fix,
        command=f"{_pods(installation, 'agent')} --field-selector spec.nodeName={node}",
    )


def about_reverting(preset: str) -> Advice:
    return Advice(
        text=f"Revert the edit of the Preset {preset}, and the label returns with no run. "
        "Undoing only the workload's rollout is not enough, and a recheck would discard the earlier pass.",
        command=f"kubectl edit presets.gpuvet.io {preset}",
    )


def next_steps(node: str, cell: Cell, installation: Installation) -> list[Advice]:
    steps = _by_state(node, cell, installation)
    if not cell.revert_cures:
        return steps
    revert = about_reverting(cell.preset)
    revert = revert.model_copy(update={"text": f"This node passed before an edit. {revert.text}"})
    return [revert, *steps] if cell.needs_revert else [*steps, revert]


def _by_state(node: str, cell: Cell, installation: Installation) -> list[Advice]:
    target = f"{cell.preset} --node {node}"
    # A bad GPU is cleared by the Preset that found it.
    retested = f"--node {node}" if cell.cause == Cause.BAD_GPU else target
    remedy = [Advice(text=FIXES[cell.cause])] if cell.cause in FIXES else []
    match cell.word:
        case "pending":
            return [_while_pending(node, cell, installation)]
        case "failed":
            return [
                *remedy,
                Advice(text="After a repair, test again.", command=f"gpuvet recheck {retested}"),
                Advice(
                    text="To serve here regardless, with the risk of wrong answers:",
                    command=f"gpuvet allow {target} --for 4h --reason WHY",
                ),
            ]
        case "error" if cell.cause not in _NOT_RETRIED:
            text = "It is retried with backoff. To try again now:"
            # A reference belongs to the whole Preset, so a recheck of one node would not retry it.
            scope = cell.preset if cell.cause == Cause.REFERENCE_FAILED else target
            return [*remedy, Advice(text=text, command=f"gpuvet recheck {scope}")]
        case "allowed":
            return [Advice(text="To end the allowance early:", command=f"gpuvet allow {target} --revoke")]
        case "stale":
            return [*remedy, _while_pending(node, cell, installation)]
        case "outlier":
            return [
                Advice(text="Pods can still land here. Pin spec.reference to learn which nodes are right.")
            ]
    return [*remedy, about_agent(node, installation)] if cell.cause == Cause.GPU_UNREADABLE else remedy


def _while_pending(node: str, cell: Cell, installation: Installation) -> Advice:
    if cell.wait == Cause.NO_AGENT:
        return about_agent(node, installation)
    wait = cell.wait if cell.wait in FIXES else Cause.TESTING
    command = _COMMANDS.get(wait)
    return Advice(text=FIXES[wait], command=command and command.format(node=node, preset=cell.preset))


def _pods(installation: Installation, component: str) -> str:
    return f"kubectl get pods -n {installation.namespace} -l app.kubernetes.io/component={component}"
