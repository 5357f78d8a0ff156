import pytest

from lab.install import NAMESPACE
from tests.cluster.scene import SCRIPTED_IMAGE

pytestmark = pytest.mark.cluster


def full_node(scene, *flags, behaviour="healthy"):
    """A node whose one GPU is held by a replica, and that replica's name."""
    node = scene.node()
    container = {
        "name": "vllm",
        "image": SCRIPTED_IMAGE,
        "command": ["vllm", "serve", "/usr"],
        "args": ["--host=$(POD_IP)", "--port=8001", "--served-model-name=chat", *flags],
        "env": [
            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": "SCRIPTED_VLLM", "value": behaviour},
        ],
        "resources": {"limits": {"nvidia.com/gpu": 1}},
        "readinessProbe": {"httpGet": {"path": "/health", "port": 8001}, "periodSeconds": 1},
    }
    spec = {"nodeName": node, "containers": [container]}
    scene.create(
        "pods", {"metadata": {"name": f"{node}-replica", "labels": scene.selector}, "spec": spec}, NAMESPACE
    )
    return node


def test_a_full_node_is_judged_by_a_replica_that_matches(scene):
    good, bad = full_node(scene, "--dtype", "half"), full_node(scene, "--dtype=half", behaviour="gibberish")
    other = full_node(scene, "--dtype=half", "--enforce-eager")
    name = scene.preset(args=["--dtype=half"], servingPods={"matchLabels": scene.selector})

    run = scene.expect(good, name, "eligible")["lastVerdict"]
    assert run["replica"].startswith(f"{NAMESPACE}/{good}-replica")
    assert {probe["name"] for probe in run["evidence"]["probes"]} == {
        "known-answer",
        "decode",
        "conversation",
    }
    assert "sketch" not in run["evidence"]
    scene.expect(bad, name, "failed")
    scene.wait(
        "the objection", lambda: "differs in --enforce-eager" in scene.entry(other, name).get("reason", "")
    )
    assert scene.state(other, name) == "pending"


def test_the_fleet_cap_counts_only_canaries_that_have_a_gpu(scene):
    gate, engine = scene.gate()
    full = full_node(scene)
    name = scene.preset(engine=engine)
    scene.wait("the wait", lambda: "waiting for a free GPU" in scene.entry(full, name).get("reason", ""))
    free = [scene.node() for _ in range(5)]

    def that_say(words):
        return sum(scene.entry(node, name).get("reason", "").startswith(words) for node in free)

    scene.wait(
        "four to run", lambda: (that_say("the canary is running"), that_say("waiting for its turn")) == (4, 1)
    )
    assert len(scene.jobs(name)) == 4
    gate.touch()
    for node in free:
        scene.expect(node, name, "eligible")


def test_a_canary_that_waits_for_a_gpu_takes_nothing_from_a_quota(scene):
    gpus = "requests.nvidia.com/gpu"
    scene.create("resourcequotas", {"metadata": {"name": scene.id}, "spec": {"hard": {gpus: "2"}}}, NAMESPACE)

    def used():
        return scene.cluster.get("resourcequotas", scene.id, NAMESPACE)["status"].get("used", {}).get(gpus)

    scene.wait("the quota to be counted", lambda: used() == "0")
    full, name = full_node(scene), scene.preset()
    scene.wait("the wait", lambda: scene.entry(full, name).get("wait") == "NoFreeGpu")
    assert (used(), scene.jobs(name)) == ("1", [])
    scene.expect(scene.node(), name, "eligible")
