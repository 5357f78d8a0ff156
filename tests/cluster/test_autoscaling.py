import contextlib
import threading

import pytest

from gpuvet.kube import ApiError, Client
from gpuvet.planner.policy import Policy
from gpuvet_controller.leader import Leader
from gpuvet_controller.settings import CanarySettings, ControllerSettings
from lab.install import NAMESPACE
from tests.planner.world import TAINT

pytestmark = pytest.mark.cluster

FOREIGN = {"key": "example.com/foreign", "effect": "PreferNoSchedule"}


def test_no_pod_is_bound_to_a_newborn_before_its_verdict(scene, cluster):
    gate, engine = scene.gate()
    name = scene.preset()
    label = f"preset.gpuvet.io/{name}"
    behaviours = {
        "passed": engine,
        "failed": {"SCRIPTED_VLLM": "gibberish"},
        "deadline": {"SCRIPTED_VLLM": "never-ready"},
    }
    pods = {
        outcome: scene.workload({label: "eligible", "outcome": outcome}, outcome) for outcome in behaviours
    }
    nodes = {
        outcome: scene.node(labels={label: "eligible", "outcome": outcome}, taints=[TAINT, FOREIGN], env=env)
        for outcome, env in behaviours.items()
    }

    def vetted(node):
        conditions = cluster.get("nodes", node)["status"]["conditions"]
        assert "Ready" in {condition["type"] for condition in conditions}
        return next((c["status"] for c in conditions if c["type"] == "gpuvet.io/Vetted"), None)

    scene.loading_canary(nodes["passed"], name)
    assert (scene.bound_to(pods["passed"]), vetted(nodes["passed"])) == (None, "False")
    gate.touch()
    for outcome, node in nodes.items():
        scene.wait("the release", lambda node=node: vetted(node) == "True")
        assert cluster.get("canaryreports", node)["status"]["birth"]["outcome"] == outcome
        assert scene.taints(node) == {FOREIGN["key"]}
    assert scene.wait("the pod", lambda: scene.bound_to(pods["passed"])) == nodes["passed"]
    assert [scene.bound_to(pods[outcome]) for outcome in ("failed", "deadline")] == [None, None]

    for outcome, afterwards in {"passed": "eligible", "failed": "failed", "deadline": "pending"}.items():
        seen = {
            (TAINT["key"] in taints, labels[label]) for labels, taints in scene.witness.of(nodes[outcome])
        }
        assert seen == {(True, "eligible"), (False, afterwards)}


def test_a_taint_added_during_our_patch_survives(scene, cluster, monkeypatch):
    """The controller's own reconciler, given a taint that the running controller ignores."""
    ours = {"key": "example.com/ours", "effect": "NoSchedule"}
    name, client, stop = scene.node(taints=[ours]), Client.connect(cluster.kubeconfig), threading.Event()
    scene.wait("the agent's labels", lambda: "gpuvet.io/claim" in scene.labels(name))
    canary = CanarySettings(image="none", priority_class_name="none")
    settings = ControllerSettings(
        namespace=NAMESPACE, image="none", canary=canary, policy=Policy(startup_taint=ours["key"])
    )
    leader, patch = Leader(client, settings), client.patch

    def after_someone_elses(*args):
        monkeypatch.undo()
        cluster.kubectl("taint", "node", name, f"{FOREIGN['key']}:{FOREIGN['effect']}")
        return patch(*args)

    def is_lifted():
        with contextlib.suppress(ApiError):
            leader.nodes.reconcile(name)
        return ours["key"] not in scene.taints(name)

    monkeypatch.setattr(client, "patch", after_someone_elses)
    leader.cluster.start(stop)
    try:
        scene.wait("its lists", lambda: leader.cluster.synced)
        scene.wait("the release", is_lifted)
    finally:
        stop.set()
    assert scene.taints(name) == {FOREIGN["key"]}
