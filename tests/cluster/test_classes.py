"""From a node's hardware to its Job's arguments."""

import json
from contextlib import ExitStack

import pytest

from lab.install import NAMESPACE
from lab.nvml import A100_80GB, H100
from tests.agent.machines import accelerator_class
from tests.cluster import neighbours

pytestmark = pytest.mark.cluster


@pytest.fixture(params=["with OME", "without OME"])
def classes(request, cluster):
    """The names of the A100's and the H100's class. OME's do not give the product away."""
    with ExitStack() as stack:
        if request.param == "without OME":
            yield "a100-80gb", "h100"
            return
        stack.enter_context(neighbours.installed(cluster, neighbours.ACCELERATOR_CLASS))
        cluster.apply(
            accelerator_class("older", "a100", {"pool": "a100"}, computeCapability="8.0", memoryGB="80Gi"),
            accelerator_class("newer", "h100", {"pool": "h100"}, computeCapability="9.0", memoryGB=80),
        )
        yield "older", "newer"


def test_each_node_gets_its_own_override_in_either_order(classes, scene, cluster):
    a100, h100 = classes
    nodes = {
        a100: scene.node([A100_80GB] * 4, {"pool": "a100"}),
        h100: scene.node([H100] * 4, {"pool": "h100"}),
    }
    parallelism = {a100: 4, h100: 1}
    overrides = [
        {"class": name, "gpus": gpus, "args": [f"--tensor-parallel-size={gpus}"]}
        for name, gpus in parallelism.items()
    ]
    for order, listed in (("a100-first", overrides), ("h100-first", overrides[::-1])):
        gate, engine = scene.gate()
        gate.unlink(missing_ok=True)
        preset = scene.preset(order, overrides=listed, engine=engine)
        for name, node in nodes.items():
            pod = scene.loading_canary(node, preset)
            limits = pod["spec"]["containers"][0]["resources"]["limits"]
            # A node's first canary takes all of its GPUs, to test each.
            assert limits["nvidia.com/gpu"] == str(4 if order == "a100-first" else parallelism[name])
            log = cluster.logs(pod["metadata"]["name"], NAMESPACE)
            flags = [arg for arg in json.loads(log.split("argv: ")[1].split("\n")[0]) if "parallel" in arg]
            assert flags == [f"--tensor-parallel-size={parallelism[name]}"]
        gate.touch()
        for name, node in nodes.items():
            assert scene.expect(node, preset, "eligible")["override"] == name

    why = scene.entry(nodes[h100], preset)["overrideReason"]
    assert f"the override for {h100} applies: NVML found 4 x NVIDIA H100" in why
    assert f"{preset}: {why}" in [event["message"] for event in scene.events(nodes[h100])]
    class_labels = {key for key in scene.labels(nodes[h100]) if key.startswith("class.gpuvet.io/")}
    assert class_labels == ({"class.gpuvet.io/newer"} if h100 == "newer" else set())
