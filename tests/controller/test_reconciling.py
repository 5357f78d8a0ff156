"""The real controller over an API in memory, where any one write can be made to go wrong."""

import pytest

from tests.controller.simulation.promises import Promises
from tests.controller.simulation.world import CAP, World

SPEC = {"model": "org/a"}


@pytest.fixture
def world():
    """Two canaries run and two nodes wait. The cap is checked whenever a Job is created."""
    world = World(["n0", "n1", "n2", "n3"])
    Promises(world).specs["chat"] = SPEC
    with world.controller:
        world.controller.start()
        world.apply("chat", SPEC)
        world.controller.settle()
        world.start_pods()
        yield world


def busy_nodes(world):
    world.controller.settle()
    return {node for node, _ in world.unfinished_jobs().values()}


def free_a_slot(world):
    world.end_canary(next(iter(world.unfinished_jobs())), "fail")


@pytest.mark.parametrize(
    ("kind", "mishaps"),
    [("jobs", ["lost"]), *(("canaryreports", [one, None]) for one in ("lost", "refused", "conflict"))],
)
def test_the_cap_holds_when_the_start_of_a_canary_goes_unrecorded(world, kind, mishaps):
    world.api.mishaps[kind] += mishaps
    free_a_slot(world)
    assert len(busy_nodes(world)) == CAP
    assert not world.api.mishaps[kind]


def test_a_canary_that_cannot_be_recorded_is_not_started_over_and_over(world):
    waiting = world.machines.keys() - busy_nodes(world)
    world.api.outages |= {("canaryreports", node) for node in waiting}
    free_a_slot(world)
    assert len(busy_nodes(world) & waiting) == 1
    assert sum(old is None for _, old, _ in world.api.log["jobs"]) == CAP + 1


def test_a_canary_that_cannot_be_deleted_keeps_its_slot(world):
    before = busy_nodes(world)
    world.api.outages |= {("jobs", job) for job in world.unfinished_jobs()}
    world.apply("chat", SPEC | {"args": ["--enforce-eager"]})
    assert busy_nodes(world) == before


def test_an_outdated_canary_is_ended_though_its_report_cannot_be_written(world):
    before = busy_nodes(world)
    world.api.outages |= {("canaryreports", node) for node in before}
    world.apply("chat", SPEC | {"args": ["--enforce-eager"]})
    assert busy_nodes(world) == world.machines.keys() - before


def test_an_edit_that_only_spells_out_a_default_is_observed(world):
    world.controller.settle()
    world.apply("chat", SPEC | {"gpus": 1})
    world.controller.settle()
    assert world.api.objects["presets"]["chat"]["status"]["observedGeneration"] == 2
