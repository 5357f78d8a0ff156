"""What an operator can do next, for each state and cause."""

from gpuvet.base.schema import Model
from gpuvet_cli.fleet.installation import Installation
from gpuvet_cli.fleet.overview import NO_AGENT, Cell


class Step(Model):
    text: str
    command: str | None = None


_SUSPECT_THE_NODE = (
    "If other nodes pass, suspect this node's GPU or driver: look for Xid errors in its kernel log, "
    "and replace it. If all fail, suspect the checkpoint, the image or the flags."
)
_READ_THE_LOG = "The canary's log has the engine's last words."

BY_CAUSE = {
    "Gibberish": _SUSPECT_THE_NODE,
    "NotANumber": f"{_SUSPECT_THE_NODE} Half precision can overflow, so try another --dtype.",
    "WrongAnswer": f"{_SUSPECT_THE_NODE} A model that cannot know the answer needs its own spec.prompts.",
    "WrongArithmetic": "The GPU multiplies wrongly, whatever the model. Drain the node and have it replaced.",
    "Inconsistent": f"{_SUSPECT_THE_NODE} Another attention backend may avoid the fault.",
    "FingerprintMismatch": f"{_SUSPECT_THE_NODE} Make spec.reference again if the weights have changed.",
    "Capability": "Use newer GPUs or another checkpoint. With spec.fallback: test, the canary decides.",
    "Memory": "Use GPUs with more memory, more of them, or a smaller checkpoint.",
    "GpuCount": "Use nodes with more GPUs, or lower spec.gpus and the parallelism.",
    "ClaimMismatch": "Correct the label or class that makes the claim, or replace the node.",
    "GpuLost": "The driver no longer reaches a GPU. Drain the node, then reboot or replace it.",
    "GpuUnreadable": "Check the node's NVIDIA driver, and that gpuvet's agent runs there.",
    "InvalidPreset": "Correct the Preset.",
    "ModelNotFound": "Check spec.model and spec.revision, and that a local path is mounted in the canary.",
    "AccessDenied": "Accept the model's terms on the Hub, and give the Preset an HF_TOKEN from a Secret.",
    "DownloadFailed": "Check that pods on this node reach the Hub: DNS, proxy and network policies.",
    "DiskFull": "Free the node's disk, or give canaries a volume with the chart's canary.cache.",
    "Evicted": "Raise the chart's canary.scratchGiB, or give canaries a volume with canary.cache.",
    "GpuBusy": "Another process holds the GPU's memory. Find it with nvidia-smi on the node.",
    "OutOfMemory": "Lower --max-model-len, use more GPUs, or raise the memory in spec.pod.resources.",
    "SharedMemoryTooSmall": "Mount a larger memory-backed emptyDir at /dev/shm in spec.pod.",
    "UnsupportedGpu": "Use an image that was built for this GPU, or narrow the Preset's nodeSelector.",
    "DriverTooOld": "Upgrade the node's driver, or use an image built for an older CUDA.",
    "NoGpu": "The container saw no GPU. Check the runtime class and NVIDIA's device plugin.",
    "BadFlags": "Correct spec.args: this image's vLLM rejects them.",
    "EngineMissing": "Set spec.image to an image with vLLM, or spec.command to what starts it.",
    "EngineDied": _READ_THE_LOG,
    "ServerError": _READ_THE_LOG,
    "NoReport": "Look at how the canary's pod ended, and that the image has python3.",
    "Unreachable": "Check that the server listens, and that network policies let the canary reach it.",
    "Timeout": "If the model is merely slow to download or load, raise the chart's canary.deadlines.",
    "Inconclusive": "No probe could judge this model. Give the Preset spec.prompts or a spec.reference.",
    "Interrupted": "Something stopped the canary's pod. The node's events may say what.",
    "BadInput": "Correct the Preset.",
    "InternalError": "This is a fault in gpuvet. Please report it, with the canary's log.",
    "ImagePull": "Check spec.image and spec.pod.imagePullSecrets.",
    "ContainerConfig": "Check that the Preset's Secrets, ConfigMaps and claims exist in its namespace.",
    "Unschedulable": "Give the Preset the tolerations or smaller requests that this node needs, in spec.pod.",
    "NoPod": "Look for a quota or an admission policy in the events of the Preset's namespace.",
    "JobRejected": "Correct spec.pod, or the policy that rejects the Job.",
    "WrongNode": "Something rewrites the canary's node affinity. Exempt its pods from that webhook.",
}

_BY_WAIT = {
    "free GPU": Step(text="Free a GPU, or set spec.servingPods so that the canary can ask a live replica."),
    "is cordoned": Step(text="No canary starts on a cordoned node.", command="kubectl uncordon {node}"),
    "not Ready": Step(text="Repair the node first.", command="kubectl describe node {node}"),
    "device plugin": Step(text="Check NVIDIA's device plugin on this node, and spec.resourceName."),
    "testSharedGpus": Step(text="Set spec.testSharedGpus if a canary may run beside other pods here."),
    "its turn": Step(text="Wait, or raise the chart's canary.maxConcurrent."),
}
_NOT_RETRIED = ("GpuLost", "GpuUnreadable", "InvalidPreset")


def about_gpuvet(installation: Installation) -> list[Step]:
    """What holds up every node."""
    steps = []
    if installation.is_leaderless:
        text = "No controller is running, so labels and reports stay as they are."
        steps.append(Step(text=text, command=_pods(installation, "controller")))
    if installation.paused is not None:
        steps.append(Step(text=f"Canaries are paused: {installation.paused}", command="gpuvet resume"))
    return steps


def about_agent(node: str, installation: Installation) -> Step:
    return Step(
        text="Check that gpuvet's agent runs on this node. The chart's agent.affinity says where it does.",
        command=f"{_pods(installation, 'agent')} --field-selector spec.nodeName={node}",
    )


def next_steps(node: str, cell: Cell, installation: Installation) -> list[Step]:
    target = f"{cell.preset} --node {node}"
    remedy = [Step(text=BY_CAUSE[cell.cause])] if cell.cause in BY_CAUSE else []
    match cell.word:
        case "pending":
            return [_while_pending(node, cell, installation)]
        case "failed":
            return [
                *remedy,
                Step(text="After a repair, test again.", command=f"gpuvet recheck {target}"),
                Step(
                    text="To serve here regardless, with the risk of wrong answers:",
                    command=f"gpuvet allow {target} --for 4h --reason WHY",
                ),
            ]
        case "error" if cell.cause not in _NOT_RETRIED:
            text = "It is retried with backoff. To try again now:"
            return [*remedy, Step(text=text, command=f"gpuvet recheck {target}")]
        case "allowed":
            return [Step(text="To end the allowance early:", command=f"gpuvet allow {target} --revoke")]
        case "stale":
            lasts = Step(text="Pods can still land here. The retest decides whether that lasts.")
            return [lasts, _while_pending(node, cell, installation)]
        case "outlier":
            return [Step(text="Pods can still land here. Pin spec.reference to learn which nodes are right.")]
    return [*remedy, about_agent(node, installation)] if cell.cause == "GpuUnreadable" else remedy


def _while_pending(node: str, cell: Cell, installation: Installation) -> Step:
    if "canaries are paused" in cell.reason:
        return Step(text="When the reason for the pause is over:", command="gpuvet resume")
    if cell.reason == NO_AGENT or "agent" in cell.reason.split():
        return about_agent(node, installation)
    if step := next((step for words, step in _BY_WAIT.items() if words in cell.reason), None):
        return Step(text=step.text, command=step.command and step.command.format(node=node))
    return Step(text="Wait for the verdict.", command=f"gpuvet status --wait -p {cell.preset} --node {node}")


def _pods(installation: Installation, component: str) -> str:
    return f"kubectl get pods -n {installation.namespace} -l app.kubernetes.io/component={component}"
