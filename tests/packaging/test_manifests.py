import subprocess
import tomllib

import pytest
import yaml

from gpuvet import __version__
from gpuvet.objects.preset import read_preset
from lab.install import MANIFESTS
from lab.tools import ROOT, TOOLS_BIN
from scripts.generate import generated


def test_generated_manifests_are_current():
    outdated = [path.name for path, text in generated() if path.read_text() != text]
    assert outdated == [], "run `make manifests`"


def test_the_chart_and_the_distribution_have_one_version():
    chart = yaml.safe_load((MANIFESTS / "chart" / "Chart.yaml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == project["version"] == __version__


@pytest.mark.parametrize("path", sorted(MANIFESTS.glob("examples/preset-*.yaml")), ids=lambda path: path.name)
def test_example_presets_are_valid(path):
    assert read_preset(path).spec.model


@pytest.mark.parametrize(
    ("value", "says"),
    [
        ("policy.graceSecs=5", "graceSecs"),
        ("canary.maxConcurrent=0", "maxConcurrent"),
        ("canary.priority=2000000000", "priority"),
    ],
)
def test_the_chart_refuses_a_wrong_value(value, says):
    command = [TOOLS_BIN / "helm", "template", MANIFESTS / "chart", "--set", value]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, says in done.stderr) == (1, True)
