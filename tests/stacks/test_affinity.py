import json

import pytest
import yaml

from tests.fit.configs import FP8, write_checkpoint
from tests.stacks.samples import TYPE, preset

ELIGIBLE = {"preset.gpuvet.io/chat": "eligible"}


@pytest.fixture
def preset_file(tmp_path):
    (tmp_path / "p.json").write_text(json.dumps(preset(write_checkpoint(tmp_path / "m", FP8))))
    return tmp_path / "p.json"


def test_without_a_cluster_the_block_is_still_printed(gpuvet):
    done = gpuvet("affinity", "chat", "--for", "ome")
    assert (done.code, yaml.safe_load(done.out)) == (0, {"spec": {"engine": {"nodeSelector": ELIGIBLE}}})
    assert "could not tell" in done.err
    assert gpuvet("affinity", "chat", "--cloud", "aws").code == 3


def test_the_types_that_fit_are_named_without_being_required(gpuvet, preset_file):
    answer = json.loads(gpuvet("affinity", "-f", preset_file, "-o", "json").out)
    assert "g6.xlarge" in answer["instanceTypes"]
    assert "g5.xlarge" not in answer["instanceTypes"]
    assert TYPE not in json.dumps(answer["placement"])


def test_kaito_gets_only_labels_to_match(gpuvet, preset_file):
    done = gpuvet("affinity", "-f", preset_file, "--for", "kaito", "--cloud", "aws")
    assert yaml.safe_load(done.out) == {
        "resource": {"labelSelector": {"matchLabels": ELIGIBLE | {TYPE: "g6.xlarge"}}}
    }


def test_no_fitting_type_is_a_no(gpuvet, preset_file):
    assert gpuvet("affinity", "-f", preset_file, "--instance-type", "g5.xlarge").code == 1


@pytest.mark.parametrize("args", [[], ["Not A Name"], ["chat", "--cloud", "moon"], ["chat", "-f", "x"]])
def test_bad_arguments_are_bad_input(gpuvet, args):
    assert gpuvet("affinity", *args).code == 2


@pytest.fixture
def replica_file(tmp_path):
    model, pods = write_checkpoint(tmp_path / "m", FP8), {"matchLabels": {"app": "chat"}}
    (tmp_path / "r.json").write_text(json.dumps(preset(model, testBy="replica", servingPods=pods)))
    return tmp_path / "r.json"


def test_a_preset_tested_by_replicas_avoids_bad_nodes_and_waits_for_none(gpuvet, replica_file):
    done = gpuvet("affinity", "-f", replica_file, "--instance-type", "g6.xlarge")
    assert (done.code, done.err) == (0, "")
    (required,) = yaml.safe_load(done.out)["spec"]["affinity"]["nodeAffinity"].values()
    assert required["nodeSelectorTerms"][0]["matchExpressions"] == [
        {"key": "preset.gpuvet.io/chat", "operator": "NotIn", "values": ["refused", "failed"]},
        {"key": TYPE, "operator": "In", "values": ["g6.xlarge"]},
    ]


@pytest.mark.parametrize("stack", ["kaito", "inferenceset", "ome", "giantswarm"])
def test_a_selector_never_waits_for_a_label_that_only_its_own_pod_can_earn(gpuvet, replica_file, stack):
    done = gpuvet("affinity", "-f", replica_file, "--for", stack)
    assert done.code == 0
    assert "preset.gpuvet.io" not in done.out
    assert "cannot say NotIn" in done.err
