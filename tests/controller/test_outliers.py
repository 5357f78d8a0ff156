import random

from gpuvet.records.binding import Binding
from gpuvet.records.report import Entry, Report, Run
from gpuvet.records.result import CanaryResult, sketch_of
from gpuvet_controller.totals.comparison import FleetComparison
from tests.planner.world import World, resolved


def report_with(noise, seed, settings="same"):
    text, jitter = random.Random(0), random.Random(seed)
    scores = [-text.uniform(1, 6) + jitter.uniform(-noise, noise) for _ in range(200)]
    evidence = CanaryResult(verdict="pass", reason="", sketch=sketch_of(scores), tolerance=0.1)
    run = Run(evidence=evidence, tested_on=Binding(settings=settings), tested_at=World().now)
    return Report(presets={"chat": Entry(state="eligible", last_verdict=run)})


def odd_ones(reports, preset=None):
    woken = []
    comparison = FleetComparison(lambda _: None, woken.append)
    for node, report in reports.items():
        comparison.observe(node, report)
    comparison.compare(preset or resolved())
    odd = {node for node in reports if comparison.outliers_on(node)["chat"]}
    assert set(woken) == odd
    return odd


def healthy(count):
    return {f"n{number}": report_with(0.05, number) for number in range(count)}


def test_the_one_node_that_differs_is_found_in_a_small_and_a_large_fleet():
    assert odd_ones(healthy(2) | {"odd": report_with(0.6, 9)}) == {"odd"}
    assert odd_ones(healthy(200) | {"a": report_with(0.6, 9)}) == {"a"}


def test_two_nodes_cannot_tell_which_is_odd():
    assert odd_ones(healthy(1) | {"odd": report_with(0.6, 9)}) == set()


def test_nodes_with_other_flags_are_not_peers():
    assert odd_ones(healthy(3) | {"fp8": report_with(0.6, 9, settings="other")}) == set()


def test_a_pinned_reference_replaces_the_comparison():
    assert odd_ones(healthy(3) | {"odd": report_with(0.6, 9)}, resolved(reference={"version": 1})) == set()


def test_an_outlier_stays_eligible_and_a_restart_does_not_clear_the_note():
    world = World().run("pass")
    world.outliers = {"chat": 0.4}
    assert (world.step().label(), world.entry().differs_from_fleet) == ("eligible", 0.4)
    world.outliers = {}
    assert world.step().entry().differs_from_fleet == 0.4
    world.outliers = {"chat": None}
    assert world.step().entry().differs_from_fleet is None
