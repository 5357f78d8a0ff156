import pytest

from gpuvet.objects.images import pinnable
from tests.controller.simulation.world import World

DIGEST = "@sha256:1"


@pytest.mark.parametrize(
    ("asked", "pulled", "is_pinned"),
    [
        ("vllm/vllm-openai:v1", "docker.io/vllm/vllm-openai", True),
        ("engine", "docker.io/library/engine", True),
        ("registry.example.com:5000/engine", "registry.example.com:5000/engine", True),
        ("gpuvet-cuda:0.1.0", "docker.io/library/import-2026-01-01", False),
        ("registry.example.com/engine:1", "mirror.example.com/engine", False),
    ],
)
def test_only_the_repository_that_was_asked_for_is_pinned(asked, pulled, is_pinned):
    assert pinnable(asked, pulled + DIGEST) == (pulled + DIGEST if is_pinned else None)


def test_each_architecture_pulls_afresh_until_it_has_a_digest_of_its_own():
    nodes = {"x1": "amd64", "a1": "arm64", "x2": "amd64", "a2": "arm64"}
    world, ran = World(list(nodes)), []
    for node, architecture in nodes.items():
        changes = {
            "metadata": {"labels": {"kubernetes.io/arch": architecture}},
            "spec": {"unschedulable": True},
        }
        world.api.patch("nodes", node, changes)
    with world.controller:
        world.controller.start()
        world.apply("chat", {"model": "org/a", "image": "engine:1"})
        for node, architecture in nodes.items():
            world.api.patch("nodes", node, {"spec": {"unschedulable": False}})
            world.controller.settle()
            world.start_pods()
            (job,) = world.unfinished_jobs()
            ran.append((world.container_of(job)["image"], world.container_of(job)["imagePullPolicy"]))
            world.end_canary(job, "pass")
            (status,) = world.api.objects["pods"][job]["status"]["containerStatuses"]
            pulled = status | {"imageID": f"engine@sha256:{architecture}"}
            world.api.patch("pods", job, {"status": {"containerStatuses": [pulled]}})
            world.controller.settle()
        assert {world.label(node, "chat") for node in nodes} == {"eligible"}
        assert not world.unfinished_jobs()
    pinned = [(f"engine@sha256:{architecture}", "IfNotPresent") for architecture in ("amd64", "arm64")]
    assert ran == [("engine:1", "Always"), ("engine:1", "Always"), *pinned]


def test_a_change_of_engine_takes_that_engines_default_image():
    world, ran = World(["n1"]), []
    with world.controller:
        world.controller.start()
        for spec in ({}, {"engine": "sglang"}):
            world.apply("chat", {"model": "org/a", **spec})
            world.controller.settle()
            world.start_pods()
            (job,) = world.unfinished_jobs()
            ran.append(world.container_of(job)["image"])
            world.end_canary(job, "pass")
            world.controller.settle()
    assert ran[0] != ran[1] == "lmsysorg/sglang:v1.0.1"
