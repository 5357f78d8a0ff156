"""Reading other people's pods from the API, keeping only those that could be a live model server."""

from datetime import datetime

from gpuvet.base.schema import Json
from gpuvet.kube.objects import condition
from gpuvet.objects.volumes import stored_at
from gpuvet.planner.replicas import Replica
from gpuvet_controller.watching.running import read_running
from gpuvet_controller.watching.workloads import digest_of


def replica_from(item: Json) -> Replica | None:
    metadata, spec, status = item["metadata"], item["spec"], item.get("status", {})
    container = next((container for container in spec["containers"] if _devices(container)), None)
    if (
        container is None
        or "deletionTimestamp" in metadata
        or condition(item, "Ready").get("status") != "True"
    ):
        return None
    state: Json = next((s for s in status.get("containerStatuses", []) if s["name"] == container["name"]), {})
    if not (started := state.get("state", {}).get("running", {}).get("startedAt")):
        return None
    server = read_running(item, container["name"])
    model = server.model
    return Replica(
        identity=f"{metadata['namespace']}/{metadata['name']} (started {started})",
        namespace=metadata["namespace"],
        node=spec["nodeName"],
        address=status["podIP"],
        started=datetime.fromisoformat(started),
        labels=metadata.get("labels", {}),
        image=container["image"],
        image_digest=digest_of(state),
        gpus=_devices(container),
        port=server.port,
        served_name=server.served_name,
        model=model,
        origin=_origin(model, container, spec) if model and model.startswith("/") else None,
        args=server.args,
        env=server.env,
    )


def _devices(container: Json) -> dict[str, str]:
    return {
        name: count for name, count in container.get("resources", {}).get("limits", {}).items() if "/" in name
    }


def _origin(path: str, container: Json, pod: Json) -> str | None:
    for initializer in pod.get("initContainers", []):
        # KServe's storage initializer takes a URI and the folder to fill.
        match initializer.get("args"):
            case [str(uri), str(folder)] if "://" in uri and folder.rstrip("/") == path.rstrip("/"):
                return uri
    return stored_at(path, pod.get("volumes", []), container.get("volumeMounts", []))
