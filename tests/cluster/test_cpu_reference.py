"""`referenceFrom: cpu` on the real control plane. A script stands in for torch."""

import json

import pytest

from gpuvet_canary.judge.fixed_text import FIXED_TEXT
from lab import scripted_vllm
from lab.images import Image
from lab.install import NAMESPACE
from lab.tools import VENV_BIN

pytestmark = pytest.mark.cluster

IMAGE = "scripted-torch:1"
WORDS = len(FIXED_TEXT.split())


def computing(logprob):
    """The scripted engine gives every word -2.3."""
    scores = {"tokens": [1] * WORDS, "logprobs": [logprob] * WORDS, "readings": [], "madeWith": "a script"}
    return {"SCORES": json.dumps(scores)}


def test_a_node_is_judged_by_a_reference_that_a_job_with_no_gpu_computed(cluster, scene, gpuvet):
    folder = scripted_vllm.install(cluster.folder / "scripted-torch").parent
    (folder / "python").write_text('#!/bin/sh\n[ "$1" = -c ] || printf %s "$SCORES" >"$2"\n')
    (folder / "python").chmod(0o755)
    cluster.images[IMAGE] = Image([folder, VENV_BIN], ["vllm", "serve"])
    (cluster.add_claim(scene.id, NAMESPACE) / "config.json").write_text('{"model_type": "llama"}')
    node, spec = scene.node(), {"model": f"pvc://{scene.id}", "image": IMAGE, "referenceFrom": "cpu"}

    name = scene.preset(engine={"SCORES": '{"error": "it has no tensors"}'}, **spec)
    entry = scene.expect(node, name, "error")
    assert entry["cause"] == "ReferenceFailed"
    assert "it has no tensors" in entry["reason"]
    (job,) = scene.jobs(name)
    assert "nvidia.com/gpu" not in str(job["spec"]["template"]["spec"]["containers"][0]["resources"])
    assert gpuvet("status", "--wait", "-p", name).returncode == 3
    assert f"gpuvet recheck {name}\n" in gpuvet("explain", node).stdout

    cluster.patch(
        "presets", name, {"spec": {"env": [{"name": "SCORES", "value": computing(-2.3)["SCORES"]}]}}
    )
    probes = scene.expect(node, name, "eligible")["lastVerdict"]["evidence"]["probes"]
    assert ("fingerprint", "pass") in [(probe["name"], probe["outcome"]) for probe in probes]
    kept = json.loads(cluster.get("presets", name)["status"]["reference"]["content"])
    assert (kept["servedName"], kept["logprobs"]) == (spec["model"], [-2.3] * WORDS)
    scene.wait("its Jobs to be deleted", lambda: not scene.jobs(name))

    other = scene.preset("other", engine=computing(-1.0), **spec)
    assert scene.expect(node, other, "failed")["cause"] == "FingerprintMismatch"
