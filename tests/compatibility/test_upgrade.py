"""`helm upgrade` from each release to the working tree keeps every verdict, and tests no node again."""

import subprocess
from pathlib import Path

import pytest

from lab.cluster import Cluster
from lab.install import NAMESPACE, install_chart
from lab.tools import ROOT
from tests.cluster.scene import Scene, push_scripted_image
from tests.cluster.witness import Witness
from tests.compatibility import releases
from tests.fit.hub_stand_in import serve_hub

pytestmark = pytest.mark.cluster


@pytest.fixture
def source(release, tmp_path):
    try:
        return releases.unpack(release, tmp_path)
    except releases.NotInHistory as error:
        pytest.skip(str(error))


@pytest.fixture
def hub():
    with serve_hub() as hub:
        yield hub


@pytest.fixture
def scene(source):
    with Cluster() as cluster, Witness(cluster) as witness:
        yield Scene(cluster, witness)


def running_code(scene):
    """Where the Python of each agent's and controller's process finds gpuvet."""
    found = set()
    for pod in scene.pods("agent") + scene.pods("controller"):
        process = Path(f"/proc/{scene.cluster.pid(pod['metadata']['name'], NAMESPACE)}")
        python = (process / "cmdline").read_text().split("\0")[0]
        env = dict(pair.split("=", 1) for pair in (process / "environ").read_text().split("\0") if pair)
        ask = [python, "-c", "import gpuvet; print(gpuvet.__file__)"]
        file = subprocess.check_output(ask, env=env, cwd=process / "cwd", text=True).strip()
        found.add((pod["metadata"]["labels"]["app.kubernetes.io/component"], Path(file).parents[2]))
    return found


def jobs_created(cluster):
    return sum((write.verb, write.kind) == ("create", "jobs") for write in cluster.writes())


def facts(cluster):
    """All that is stored, but for sentences, which may be worded anew, and the counts of nodes."""
    stored = releases.stored(cluster)
    for report in stored["canaryreports"].values():
        report["status"].pop("summary", None)
        for entry in report["status"]["presets"].values():
            assert entry.pop("reason")
    for preset in stored["presets"].values():
        del preset["status"]["nodes"]
        for condition in preset["status"].get("conditions", ()):
            assert condition.pop("message")
            # The node that joins after the upgrade sets a Preset progressing for a while.
            if condition["type"] == "Progressing":
                del condition["lastTransitionTime"]
        # Until a canary has pinned a digest, a Preset follows the chart's default image.
        if "imageDigest" not in preset["status"]:
            del preset["status"]["image"]
    return stored


def upgrade(scene, hub):
    cluster = scene.cluster
    old_pods = {pod["metadata"]["name"] for pod in scene.pods("agent") + scene.pods("controller")}
    push_scripted_image(cluster)
    install_chart(cluster, releases.values_for(hub))
    for workload in ("daemonset/gpuvet-agent", "deployment/gpuvet-controller"):
        cluster.kubectl("rollout", "status", workload, "-n", NAMESPACE, "--timeout=180s")
    scene.wait("the old pods to end", lambda: not any(cluster.get("pods", p, NAMESPACE) for p in old_pods))
    scene.leader()


@pytest.mark.parametrize("release", releases.RELEASES)
def test_an_upgrade_changes_no_label_runs_no_canary_and_keeps_the_evidence(release, source, hub, scene):
    cluster = scene.cluster
    releases.install(cluster, hub, release, source)
    node, presets = releases.earn_verdicts(scene, hub)
    assert running_code(scene) == {("agent", source), ("controller", source)}
    (failed_job,) = scene.jobs(presets["failed"])
    assert failed_job["spec"]["template"]["spec"]["initContainers"][0]["image"] == f"gpuvet:{release}"
    for state in ("eligible", "failed"):
        assert scene.entry(node, presets[state])["lastVerdict"]["evidence"]["probes"]
    labels, before, jobs = scene.labels(node), facts(cluster), jobs_created(cluster)
    scene.wait("the watch to catch up", lambda: scene.witness.of(node)[-1][0] == labels)
    since = len(scene.witness.of(node)) - 1

    upgrade(scene, hub)

    assert running_code(scene) == {("agent", ROOT), ("controller", ROOT)}
    # By the time that the new controller has passed a new node, it has long since planned the old one.
    scene.expect(scene.node(), presets["eligible"], "eligible")
    scene.wait("both nodes to count", lambda: releases.counted(scene, presets["eligible"], "eligible") == 2)
    assert jobs_created(cluster) == jobs + 1
    assert [seen for seen, _ in scene.witness.of(node)[since:] if seen != labels] == []
    assert scene.labels(node) == labels
    after = facts(cluster)
    assert releases.lost(before, after) == []
    assert "running" not in after["canaryreports"][node]["status"]
    assert all(scene.entry(node, presets[state])["plannedFor"] for state in ("eligible", "failed"))
    assert not any(scene.entry(node, preset).get("stale") for preset in presets.values())
