"""What the commands say while the Hub or the controller is in trouble. Each test has a cluster of its own."""

import json
from dataclasses import replace

import pytest
import requests

from lab.cluster import Cluster
from lab.install import NAMESPACE, install_chart
from lab.nvml import L4
from tests.cli.fleets import prose
from tests.cluster.scene import QUICK, Scene, push_scripted_image
from tests.fit.hub_stand_in import COMMIT, Repository, serve_hub

pytestmark = pytest.mark.cluster

MODEL, NEWER = "org/model", "ab" * 20
CONFIG = {"architectures": ["LlamaForCausalLM"], "torch_dtype": "bfloat16"}


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        push_scripted_image(cluster)
        yield cluster


def scale(scene, replicas):
    scene.cluster.kubectl("scale", "deployment/gpuvet-controller", "-n", NAMESPACE, f"--replicas={replicas}")
    scene.wait("the controller", lambda: len(scene.pods("controller")) == replicas)


def restart(scene):
    scene.cluster.kubectl("delete", "pod", "-n", NAMESPACE, scene.leader())


def trouble(scene):
    lease = scene.cluster.get("leases", "gpuvet-controller", NAMESPACE)
    return lease["metadata"].get("annotations", {}).get("gpuvet.io/trouble", "")


def readiness(scene):
    pod = scene.cluster.get("pods", scene.leader(), NAMESPACE)
    port = pod["spec"]["containers"][0]["ports"][0]["containerPort"]
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://{pod['status']['podIP']}:{port}/readyz", timeout=10).status_code


def test_a_deleted_namespace_holds_up_its_own_and_a_deleted_crd_no_withdrawal(cluster, gpuvet):
    cluster.kubectl("create", "namespace", "team")
    install_chart(cluster, QUICK | {"canary": QUICK["canary"] | {"namespaces": ["team"]}})
    scene = Scene(cluster)
    node, ours = scene.eligible_node()
    scene.expect(node, theirs := scene.preset("theirs", namespace="team"), "eligible")

    cluster.kubectl("delete", "namespace", "team")
    restart(scene)
    scene.wait("the trouble", lambda: "team" in trouble(scene))
    assert gpuvet("status", "--wait", "--timeout", 30, "-p", ours).returncode == 0
    held = gpuvet("status", "--wait", "--timeout", 1, "-p", theirs)
    print(held.stdout, held.stderr)
    assert (held.returncode, "holds up the Presets in team" in prose(held.stdout)) == (3, True)
    scene.wait("readiness", lambda: readiness(scene) == 200)

    # With the controller away, nothing but the new one can take the label.
    scale(scene, 0)
    scene.wait("the Lease to be given up", lambda: not scene.term())
    assert "waiting for a controller" in gpuvet("status", "--wait", "--timeout", 1, "-p", ours).stderr
    cluster.kubectl("delete", "crd", "canaryreports.gpuvet.io")
    cluster.set_gpus(node, [replace(L4, lost=True)])
    assert scene.state(node, ours) == "eligible"
    scale(scene, 1)
    scene.wait("the withdrawal", lambda: scene.state(node, ours) == "error")
    scene.wait("the trouble", lambda: "cannot read canaryreports" in trouble(scene))
    assert readiness(scene) == 503
    for form in ("text", "html", "json"):
        done = gpuvet("status", "-o", form)
        assert (done.returncode, "cannot read canaryreports" in prose(done.stdout)) == (3, True)
    assert json.loads(done.stdout)["trouble"].keys() == {"message"}
    waited = gpuvet("status", "--wait", "--timeout", 1)
    print(waited.stdout, waited.stderr)
    assert waited.returncode == 3

    cluster.set_gpus(node, [L4])
    install_chart(cluster, QUICK | {"canary": QUICK["canary"]})
    assert gpuvet("status", "--wait", "--timeout", 90, "-p", ours).returncode == 0


def test_a_recheck_is_rehearsed_then_taken_and_outlasts_the_hub(cluster, run_gpuvet, tmp_path):
    with serve_hub() as hub:
        repository = hub.repositories[MODEL] = Repository({"config.json": CONFIG, "model.safetensors": 64})
        env = [{"name": "HF_ENDPOINT", "value": hub.url}]
        install_chart(
            cluster, QUICK | {part: QUICK[part] | {"env": env} for part in ("controller", "canary")}
        )
        scene = Scene(cluster)
        node, name = scene.eligible_node(model=MODEL)

        def gpuvet(*args, **more):
            own = hub.env(tmp_path) | {"KUBECONFIG": str(cluster.kubeconfig), "HF_HUB_OFFLINE": "0"}
            done = run_gpuvet(*args, "-o", "json", env=own | more)
            print(done.stderr)
            return done.returncode, json.loads(done.stdout)

        code, still = gpuvet("recheck", name, "--dry-run")
        assert (code, still["moved"], still["headCommit"], still["wouldLoseLabel"]) == (0, False, COMMIT, 0)
        repository.commit, repository.history = NEWER, {COMMIT: repository.files}
        code, moved = gpuvet("recheck", name, "--dry-run")
        assert (code, moved["moved"], moved["headCommit"], moved["losingNodes"]) == (0, True, NEWER, [node])
        assert gpuvet("recheck", name, "--node", node, "--dry-run")[1]["wouldLoseLabel"] == 0
        assert gpuvet("recheck", name, "--dry-run", HF_HUB_OFFLINE="1")[0] == 3
        hub.fixed_reply = 503, {}, b""
        code, down = gpuvet("recheck", name, "--dry-run")
        assert (code, "the Hub cannot be asked" in down["reason"]) == (3, True)
        for kind, named in (("presets", name), ("nodes", node)):
            assert "recheck" not in json.dumps(cluster.get(kind, named)["metadata"].get("annotations"))

        scale(scene, 0)
        scene.wait("the Lease to be given up", lambda: not scene.term())
        code, first = gpuvet("recheck", name)
        assert (code, first["taken"]) == (0, False)
        scale(scene, 1)
        scene.wait("the outage to show", lambda: cluster.get("presets", name)["status"].get("repin"))
        code, waited = gpuvet("status", "--wait", "--timeout", 1)
        assert (code, list(waited["pendingRechecks"]), "reach the Hub" in waited["reason"]) == (
            3,
            [name],
            True,
        )

        hub.fixed_reply = None
        code, second = gpuvet("recheck", name)
        assert (code, second["taken"], second["request"] != first["request"]) == (0, True, True)
        assert gpuvet("status", "--wait", "--timeout", 90)[0] == 0
        assert scene.entry(node, name)["lastVerdict"]["testedOn"]["commit"] == NEWER
