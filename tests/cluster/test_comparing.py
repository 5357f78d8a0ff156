import json

import pytest

pytestmark = pytest.mark.cluster


def test_a_candidate_is_tried_on_one_node_and_compared_with_the_current_preset(scene, gpuvet):
    trial, other = scene.node(labels={"example.com/trial": scene.id}), scene.node()
    current = scene.preset()
    candidate = scene.preset("chat-next", nodeSelector={"example.com/trial": scene.id})
    for node, name in ((trial, current), (other, current), (trial, candidate)):
        scene.expect(node, name, "eligible")

    compared = gpuvet("compare", current, candidate, "-o", "json")
    (shared,) = json.loads(compared.stdout)["nodes"]
    assert (compared.returncode, shared["name"], shared["distance"]) == (0, trial, 0)
    assert scene.state(other, candidate) is None
