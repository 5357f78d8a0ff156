import json
import urllib.request

import pytest

from lab.nvml import A10G, DRIVER

pytestmark = pytest.mark.cluster


def test_a_verdict_reaches_the_report_label_event_status_and_metrics(scene, cluster, gpuvet):
    good, old = scene.node(), scene.node([A10G])
    name = scene.preset(requirements={"minComputeCapability": 8.9}, engine={"SCRIPTED_VLLM": "fallback"})
    run = scene.expect(good, name, "eligible")["lastVerdict"]
    scene.expect(old, name, "refused")
    assert "native support for FP8" in run["evidence"]["engine"]["fallbacks"][0]
    assert run["testedOn"]["imageDigest"].startswith("scripted-vllm@sha256:")
    scene.wait("an Event", lambda: "PresetEligible" in {event["reason"] for event in scene.events(good)})

    counts = {"eligible": 1, "pending": 0, "refused": 1, "failed": 0, "error": 0}
    scene.wait("the counts", lambda: cluster.get("presets", name)["status"].get("nodes") == counts)
    assert cluster.kubectl("get", "presets", name, "--no-headers").split()[2:6] == ["8.9", "1", "0", "1"]

    status = json.loads(gpuvet("status", "-o", "json").stdout)
    states = {node["name"]: node["presets"].get(name, {}).get("state") for node in status["nodes"]}
    assert (states[good], states[old]) == ("eligible", "refused")
    table = gpuvet("status").stdout
    rows = [line.split() for line in table.splitlines()]
    assert [good, "1", "x", "L4", DRIVER, "unclaimed", "eligible"] in rows

    pages = [
        urllib.request.urlopen(f"http://{pod['status']['podIP']}:8080/metrics").read().decode()
        for pod in scene.pods("controller")
    ]
    assert f'gpuvet_preset_nodes{{preset="{name}",state="eligible"}} 1.0' in "".join(pages)

    cluster.delete("presets", name)
    scene.expect(good, name, None)


def test_a_canary_has_no_token_holds_a_gpu_and_never_preempts(scene):
    node = scene.node()
    name = scene.preset(engine={"SCRIPTED_VLLM": "never-ready"})
    spec = scene.loading_canary(node, name)["spec"]
    assert not any("projected" in volume for volume in spec["volumes"])
    assert spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert (spec["priority"] < -10, spec["preemptionPolicy"]) == (True, "Never")
    assert scene.state(node, name) == "pending"


def test_a_missing_model_and_a_killed_engine_are_errors(scene):
    node = scene.node()
    missing = scene.preset("missing", model="/no/such/model")
    killed = scene.preset("killed", engine={"SCRIPTED_VLLM": "die"})
    assert "/no/such/model" in scene.expect(node, missing, "error")["reason"]
    assert scene.expect(node, killed, "error")["cause"] == "EngineDied"
    assert {event["reason"] for event in scene.events(node)}.isdisjoint({"PresetEligible", "PresetFailed"})


def test_presets_that_cannot_run_say_why(scene, cluster):
    node = scene.node()
    elsewhere = scene.preset("elsewhere", namespace="kube-system")
    rejected = scene.preset("rejected", pod={"volumeMounts": [{"name": "absent", "mountPath": "/x"}]})
    assert "canary.namespaces" in scene.expect(node, elsewhere, "error")["reason"]
    assert "absent" in scene.expect(node, rejected, "error")["reason"]
    assert not scene.jobs(elsewhere)
