"""Reading Jobs and pods from the API into the values that the planner takes."""

from dataclasses import dataclass
from datetime import datetime

from gpuvet.base.schema import Json
from gpuvet.kube.objects import condition
from gpuvet.kube.replicas import digest_of
from gpuvet.planner.job_progress import CanaryJob, CanaryPod
from gpuvet.records.report import JobRef
from gpuvet_controller.jobs import CONTAINER, NODE_ANNOTATION, PRESET_LABEL


@dataclass(frozen=True, slots=True)
class AgentPod:
    name: str
    node: str
    running: bool


def agent_from(item: Json) -> AgentPod:
    running = condition(item, "Ready").get("status") == "True"
    return AgentPod(item["metadata"]["name"], item["spec"].get("nodeName", ""), running)


def job_from(item: Json) -> CanaryJob:
    metadata = item["metadata"]
    return CanaryJob(
        ref=JobRef(namespace=metadata["namespace"], name=metadata["name"], uid=metadata["uid"]),
        node=metadata["annotations"][NODE_ANNOTATION],
        preset=metadata["labels"][PRESET_LABEL],
        created=datetime.fromisoformat(metadata["creationTimestamp"]),
        ended=any(condition(item, kind).get("status") == "True" for kind in ("Complete", "Failed")),
    )


def pod_from(item: Json) -> CanaryPod:
    metadata, status = item["metadata"], item.get("status", {})
    owner: Json = next((ref for ref in metadata.get("ownerReferences", []) if ref.get("controller")), {})
    canary: Json = next((c for c in status.get("containerStatuses", []) if c["name"] == CONTAINER), {})
    state = _telling_state(status.get("initContainerStatuses", []), canary)
    ended = canary.get("state", {}).get("terminated", {})
    scheduled = condition(item, "PodScheduled")
    return CanaryPod(
        name=metadata["name"],
        job_uid=owner.get("uid", ""),
        meant_for=metadata["annotations"][NODE_ANNOTATION],
        node=item["spec"].get("nodeName"),
        started=datetime.fromisoformat(status["startTime"]) if status.get("startTime") else None,
        mounting=any("waiting" in c.get("state", {}) for c in status.get("initContainerStatuses", [])),
        finished=status.get("phase") in ("Succeeded", "Failed"),
        disrupted=condition(item, "DisruptionTarget").get("status") == "True",
        unschedulable=scheduled.get("message", "") if scheduled.get("status") == "False" else None,
        reason=status.get("reason") or state.get("reason"),
        message=(status.get("reason") == "Evicted" and status.get("message"))
        or state.get("message")
        or status.get("message", ""),
        exit_code=ended.get("exitCode", state.get("exitCode") or None),
        image_digest=digest_of(canary),
    )


def _telling_state(init_containers: list[Json], canary: Json) -> Json:
    """The state of the first container that has not simply done its work."""
    for container in init_containers:
        state: Json = next(iter(container.get("state", {}).values()), {})
        if state.get("reason") not in (None, "Completed", "PodInitializing"):
            return state
    return next(iter(canary.get("state", {}).values()), {})
