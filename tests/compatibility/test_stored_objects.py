"""What each release wrote to a cluster opens whole. `releases.py` records the files."""

import json
import subprocess

import pytest

from gpuvet.gpus.inventory import Inventory
from gpuvet.kube.presets import preset_from
from gpuvet.records.report import Report
from tests.compatibility.releases import RELEASES, NotInHistory, lost, stored_file, unpack


@pytest.fixture(params=RELEASES)
def stored(request):
    return json.loads(stored_file(request.param).read_text())


@pytest.mark.parametrize(("kind", "model"), [("gpuinventories", Inventory), ("canaryreports", Report)])
def test_what_was_stored_for_a_node_opens_whole(stored, kind, model):
    (item,) = stored[kind].values()
    assert lost(item["status"], model.model_validate_json(json.dumps(item["status"])).to_json()) == []


def test_a_preset_opens_whole_and_needs_no_resolving_again(stored):
    assert stored["presets"]
    for name, item in stored["presets"].items():
        preset = preset_from(item | {"metadata": {"name": name, "resourceVersion": "1"}})
        assert preset.problem is None
        assert preset.is_resolved
        assert lost(item, {"spec": preset.spec.to_json(), "status": preset.status.to_json()}) == []


@pytest.mark.parametrize("new", [{}, {"a": []}, {"a": [{}]}, {"a": [{"b": 2}]}, {"a": [{"b": 1}] * 2}])
def test_the_comparison_allows_a_new_field_and_nothing_else(new):
    old = {"a": [{"b": 1}]}
    assert lost(old, new)
    assert not lost(old, {"a": [{"b": 1, "c": 2}], "d": 3})


def test_a_clone_without_the_release_is_told_how_to_fetch_it(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    with pytest.raises(NotInHistory, match=f"{RELEASES[0]} is not in .*git fetch --unshallow"):
        unpack(RELEASES[0], tmp_path, repository=tmp_path)
