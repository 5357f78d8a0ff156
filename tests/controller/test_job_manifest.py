import json

from gpuvet.records.order import Order
from gpuvet_controller.jobs import canary_job
from gpuvet_controller.settings import CanarySettings, ControllerSettings
from lab.environment import expand
from tests.planner.world import World, resolved

SETTINGS = ControllerSettings(
    namespace="gpuvet", image="gpuvet:1", canary=CanarySettings(image="default:1", priority_class_name="low")
)


def pod_for(settings=SETTINGS, **spec):
    world = World(presets=[resolved(**spec)]).step()
    return canary_job(world.plan.launch, world.node, settings)["spec"]["template"]["spec"]


def order_of(pod):
    args = pod["containers"][0]["args"]
    return Order.model_validate(json.loads(expand(args[args.index("--order") + 1], {"KEY": "s3cret"})))


def test_the_job_serves_the_pinned_commit_and_digest_with_the_presets_flags():
    pod = pod_for(args=["--api-key", "$(KEY)"], commit="abc", digest="vllm@sha256:1", revision="main")
    container = pod["containers"][0]
    assert container["image"] == "vllm@sha256:1"
    assert container["args"][-3:] == ["--", "--api-key", "$(KEY)"]
    assert order_of(pod).spec.revision == "abc"


def test_a_prompt_is_not_expanded_by_the_kubelet():
    prompt = {"prompt": "Repeat $(KEY) for $$5", "expect": "x$"}
    assert order_of(pod_for(prompts=[prompt])).spec.prompts[0].to_json() == prompt


def test_the_canary_does_the_fit_only_where_the_controller_could_not():
    assert order_of(pod_for()).target is None
    assert order_of(pod_for(commit=None)).target.product == "NVIDIA L4"


def test_a_claim_is_mounted_read_only_and_served_by_its_path():
    pod = pod_for(model="pvc://weights/llama/8b", commit=None)
    volume = next(volume for volume in pod["volumes"] if "persistentVolumeClaim" in volume)
    mount = next(m for m in pod["containers"][0]["volumeMounts"] if m["name"] == volume["name"])
    assert volume["persistentVolumeClaim"] == {"claimName": "weights", "readOnly": True}
    assert order_of(pod).spec.model == f"{mount['mountPath']}/llama/8b"


def test_the_shared_cache_takes_the_weights_and_the_gpus_compiled_kernels():
    canary = SETTINGS.canary.model_copy(update={"cache": {"hostPath": {"path": "/var/cache/gpuvet"}}})
    pod = pod_for(SETTINGS.model_copy(update={"canary": canary}))
    container = pod["containers"][0]
    volume = next(volume for volume in pod["volumes"] if "hostPath" in volume)
    mount = next(m for m in container["volumeMounts"] if m["name"] == volume["name"])
    cached = {v["name"] for v in container["env"] if v["value"].startswith(f"{mount['mountPath']}/")}
    assert cached == {"HF_HUB_CACHE", "VLLM_CACHE_ROOT", "TRITON_CACHE_DIR"}
    assert {"name": "GPUVET_SHARED_CACHE", "value": mount["mountPath"]} in container["env"]


def test_a_presets_own_mount_replaces_ours():
    own = {
        "volumes": [{"name": "shm", "emptyDir": {}}],
        "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}],
    }
    mounts = pod_for(pod=own)["containers"][0]["volumeMounts"]
    assert [mount["name"] for mount in mounts if mount["mountPath"] == "/dev/shm"] == ["shm"]
