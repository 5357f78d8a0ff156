"""The Job that computes a Preset's reference: its canary's Job, less the node and the GPUs.

It keeps a canary's labels, so the same admission policy, network policy, watches and cleanup cover it.
"""

from gpuvet.base.schema import Json
from gpuvet.gpus.catalog import load_catalog
from gpuvet.models.sources import LocalSource
from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node
from gpuvet.planner.assignment import Assigner
from gpuvet.planner.next_canary import NewCanary
from gpuvet.records.cpu_reference import FLAG
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet_controller.jobs import canary_job
from gpuvet_controller.pod_options import last_wins
from gpuvet_controller.settings import ControllerSettings, ReferenceSettings

NO_NODE = Node(name="", uid="")
_ARCHITECTURE = "kubernetes.io/arch"
_DISK = "ephemeral-storage"


def reference_job(preset: ResolvedPreset, settings: ControllerSettings) -> Json:
    own = settings.canary.reference
    assignment = Assigner(NO_NODE, None, load_catalog()).assign(preset)
    job = canary_job(NewCanary(assignment), NO_NODE, settings)
    owner = {"apiVersion": keys.API_VERSION, "kind": "Preset", "name": preset.name, "uid": preset.uid}
    name = job["metadata"]["generateName"].replace("canary", "reference", 1)
    job["metadata"] |= {"generateName": name, "ownerReferences": [owner]}

    pod = job["spec"]["template"]["spec"]
    # A node with no GPU may have no NVIDIA runtime either.
    for field in ("affinity", "runtimeClassName", "resourceClaims"):
        pod.pop(field, None)
    pod |= {"activeDeadlineSeconds": own.deadline_seconds, **_placement(preset, own)}

    (container,) = pod["containers"]
    # torch would start a thread for each of the node's cores.
    variables = {"NVIDIA_VISIBLE_DEVICES": "void", "OMP_NUM_THREADS": str(own.cpus)}
    env = [*container["env"], *({"name": name, "value": value} for name, value in variables.items())]
    container |= {
        "args": [FLAG, *container["args"]],
        "env": last_wins(env, "name"),
        "resources": _resources(container["resources"], own),
    }
    return job


def _placement(preset: ResolvedPreset, own: ReferenceSettings) -> Json:
    wanted = preset.spec.node_selector
    if not isinstance(preset.source, LocalSource):
        architecture = {key: value for key, value in wanted.items() if key == _ARCHITECTURE}
        return {"nodeSelector": own.node_selector | architecture}
    # A path may exist only on the nodes that serve it.
    has_gpus = {"matchExpressions": [{"key": keys.CLAIM, "operator": "Exists"}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [has_gpus]}}
    return {"nodeSelector": wanted, "affinity": {"nodeAffinity": required}}


def _resources(of_a_canary: Json, own: ReferenceSettings) -> Json:
    """It downloads what a canary does, and needs nothing else that serving takes."""
    memory = {"memory": f"{own.memory_gib}Gi"}
    ours = {"requests": memory | {"cpu": str(own.cpus)}, "limits": memory}
    return {
        kind: amounts | ({_DISK: of_a_canary[kind][_DISK]} if _DISK in of_a_canary[kind] else {})
        for kind, amounts in ours.items()
    }
