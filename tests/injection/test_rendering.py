"""What Helm makes of guard.injection, on clusters of each kind."""

import json
import shutil
import subprocess

import pytest
import yaml

from lab.install import MANIFESTS
from lab.tools import TOOLS_BIN

BETA, STABLE = "admissionregistration.k8s.io/v1beta1", "admissionregistration.k8s.io/v1"


def render(injection, served=(STABLE,), chart=MANIFESTS / "chart"):
    command = [TOOLS_BIN / "helm", "template", chart]
    command += [f"--api-versions={version}/MutatingAdmissionPolicy" for version in served]
    command += [f"--set-json=guard.injection.{key}={json.dumps(value)}" for key, value in injection.items()]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def versions_in(done):
    assert done.returncode == 0, done.stderr
    objects = filter(None, yaml.safe_load_all(done.stdout))
    return [item["apiVersion"] for item in objects if item["kind"].startswith("MutatingAdmissionPolicy")]


def test_it_is_off_by_default():
    assert versions_in(render({})) == []


@pytest.mark.parametrize(("served", "used"), [([BETA], BETA), ([STABLE], STABLE), ([BETA, STABLE], STABLE)])
def test_it_takes_the_newest_version_that_the_cluster_serves(served, used):
    assert versions_in(render({"enabled": True}, served)) == [used] * 4


def test_a_cluster_without_the_policy_is_told_the_ways_out():
    done = render({"enabled": True}, served=[])
    assert done.returncode == 1
    assert all(way in done.stderr for way in ("1.36", "--feature-gates", "gpuvet protect"))


def test_values_that_lack_the_block_still_render(tmp_path):
    """With --reuse-values, Helm puts the installed release's values in place of the chart's own."""
    chart = shutil.copytree(MANIFESTS / "chart", tmp_path / "chart")
    values = yaml.safe_load((chart / "values.yaml").read_text())
    del values["guard"]
    (chart / "values.yaml").write_text(yaml.safe_dump(values))
    assert versions_in(render({}, chart=chart)) == []
    assert versions_in(render({"enabled": True}, chart=chart)) == [STABLE] * 4


@pytest.mark.parametrize(
    ("wrong", "says"),
    [
        ({"resources": {"limits": {"memory": "lots"}}}, "memory: lots"),
        ({"resources": {"limits": {"gpu": 1}}}, "gpu: 1"),
        ({"resources": {"cpu": "20m"}}, "requests or limits"),
        ({"podSelectors": [{"kaito.sh/workspace": "chat"}]}, "matchLabels"),
        ({"podSelectors": ["kaito.sh/workspace"]}, "matchLabels"),
        ({"podSelectors": [{}]}, "matchLabels"),
        ({"interval": -1}, "interval"),
    ],
)
def test_a_wrong_value_is_refused_before_it_can_reach_a_pod(wrong, says):
    done = render({"enabled": True} | wrong)
    assert (done.returncode, says in done.stderr) == (1, True), done.stderr
