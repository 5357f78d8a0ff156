"""The metrics of one node as the planner moves it on, without a cluster."""

import json
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gpuvet.planner.node_view import NodeView
from gpuvet_controller.monitoring.exposition import Family, render
from gpuvet_controller.monitoring.fleet_metrics import fleet_families
from gpuvet_controller.monitoring.node_metrics import node_families
from gpuvet_controller.totals.counters import Counters
from gpuvet_controller.totals.fleet import Fleet
from gpuvet_controller.totals.metric_labels import pool_of
from tests.agent.machines import L4
from tests.planner.test_guards import SPEC, guarded
from tests.planner.world import TAINT, World, resolved


class Watched(World):
    def __init__(self, **options):
        super().__init__(**options)
        self.restart()

    def restart(self):
        counters = Counters({p.name: p for p in self.presets}.get, lambda: self.now.timestamp())
        self.fleet = Fleet(lambda _: None, lambda _: None, counters)

    def step(self, seconds=0):
        view = NodeView(self.node, self.inventory, self.report)
        super().step(seconds)
        self.fleet.observe(view, self.plan.report)
        return self

    def answer(self, verdict, **result):
        message = json.dumps({"verdict": verdict, "reason": "because", **result})
        return self.step().finish(verdict, message=message)

    def page(self):
        nodes, presets = self.fleet.nodes(), {p.name for p in self.presets}
        families = [
            *self.fleet.counters.collect(presets, (node.pool for node in nodes.values())),
            *fleet_families(nodes, presets, {}),
            *node_families(nodes, presets, {}),
        ]
        return b"".join(render(families)).decode()

    def scrape(self, name, **labels):
        samples = (s for family in text_string_to_metric_families(self.page()) for s in family.samples)
        return [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]

    def settled(self, name, **labels):
        self.step().step().page()
        return self.scrape(name, **labels)


def watched_with(*replicas):
    world = Watched(presets=[resolved(testBy="replica", **SPEC)])
    world.step().page()
    world.replicas = list(replicas)
    return world.step().step()


def test_replicas_are_counted_by_verdict_and_drift_and_are_no_canary_runs():
    world = watched_with(guarded("pass"), guarded("pass", "chat-1", {"guard": None, "image": "vllm:bad"}))
    assert world.settled("gpuvet_preset_replicas") == [0, 1, 0, 0, 1]
    assert world.scrape("gpuvet_preset_drifting_replicas") == [1]
    assert not any(world.scrape("gpuvet_canary_runs_total") + world.scrape("gpuvet_canary_gpu_seconds_total"))
    assert world.scrape("gpuvet_time_to_eligible_seconds_count") == [1]


def test_failed_replicas_are_counted_by_where_they_stand():
    allowed = {"until": "2030-01-01T00:00:00Z", "reason": "x"}
    kinds = [{}, {}, {"held": True}, {"held": True, "allowed": allowed}, {"held": True, "audit": True}]
    world = watched_with(*(guarded("fail", f"chat-{n}", **kind) for n, kind in enumerate(kinds)))
    for standing, count in {"out": 2, "held": 1, "allowed": 1, "audit": 1}.items():
        assert world.settled("gpuvet_preset_failing_replicas", standing=standing) == [count]


def test_a_canarys_warnings_are_counted_and_their_text_reaches_no_label():
    world = Watched().answer("pass", warnings=["Planted", "Planted too"])
    assert world.settled("gpuvet_preset_warning_nodes") == [1]
    assert world.scrape("gpuvet_node_preset_warnings") == [2]
    assert "Planted" not in world.page()


def test_a_run_whose_write_is_retried_is_counted_once():
    world = Watched().answer("pass")
    unwritten = world.report, world.jobs
    for _ in range(3):
        world.step(1)
        world.report, world.jobs = unwritten
    assert world.settled("gpuvet_canary_runs_total", verdict="pass") == [1]


def test_a_new_leader_reports_the_state_and_does_not_count_old_runs_or_births_again():
    world = Watched(labels={"preset.gpuvet.io/chat": "eligible"}, taints=[TAINT]).answer("fail")
    assert world.settled("gpuvet_births_total", outcome="failed") == [1]
    world.restart()
    assert world.settled("gpuvet_node_preset_state", state="failed") == [1]
    assert not any(world.scrape("gpuvet_canary_runs_total") + world.scrape("gpuvet_births_total"))


def test_a_counter_is_shown_at_zero_before_its_first_count():
    world = Watched().answer("fail").step().step()
    assert [world.scrape("gpuvet_canary_runs_total", verdict="fail") for _ in range(2)] == [[0], [1]]


def test_a_deleted_presets_counts_end_and_start_from_zero_if_it_returns():
    world = Watched().answer("pass", seconds={"load": 40})
    assert world.settled("gpuvet_canary_phase_duration_seconds_bucket", phase="load", le="60") == [1]
    assert "_created" not in world.page()
    presets, world.presets = world.presets, []
    assert 'preset="chat"' not in world.page()
    world.presets = presets
    assert world.settled("gpuvet_canary_runs_total", verdict="pass") == [0]


def test_a_pools_births_outlast_its_last_node_by_an_hour():
    world = Watched(labels={"preset.gpuvet.io/chat": "eligible"}, taints=[TAINT]).answer("fail")
    world.settled("gpuvet_births_total")
    world.fleet.forget("n1")
    assert world.scrape("gpuvet_births_total", outcome="failed") == [1]
    world.now = world.now.replace(hour=2)
    assert world.scrape("gpuvet_births_total") == []


def test_gpu_seconds_go_by_the_gpus_of_the_override():
    presets = [resolved(overrides=[{"class": "l4", "gpus": 2}])]
    world = Watched(cards=(L4, L4), presets=presets).answer("pass", seconds={"load": 40, "probes": 2})
    assert world.settled("gpuvet_canary_gpu_seconds_total") == [84]


def test_time_to_eligible_includes_a_run_that_could_not_tell():
    world = Watched().answer("error").step(10).step(60).answer("pass").step(30)
    assert world.settled("gpuvet_time_to_eligible_seconds_sum") == [100]


def test_the_distance_from_a_pinned_reference_is_reported():
    world = Watched().answer("pass", probes=[{"name": "fingerprint", "outcome": "pass", "figure": 0.02}])
    for name in ("gpuvet_node_fingerprint_distance_nats", "gpuvet_preset_fingerprint_distance_nats"):
        assert world.settled(name, against="reference") == [0.02]


def test_no_text_of_a_canarys_report_reaches_a_label():
    engine = {"kernels": ["PlantedKernel"], "fallbacks": ["Planted"]}
    world = Watched().answer("fail", cause="Planted", engine=engine, seconds={"Planted": 1, "load": -5})
    assert world.settled("gpuvet_node_preset_state", state="failed", cause="Other") == [1]
    assert world.scrape("gpuvet_node_preset_fallback", format="other", kernel="other") == [1]
    assert world.scrape("gpuvet_canary_gpu_seconds_total") == [0]
    assert "planted" not in world.page().lower()


@pytest.mark.parametrize(
    "label",
    [
        "karpenter.sh/nodepool",
        "cloud.google.com/gke-nodepool",
        "kubernetes.azure.com/agentpool",
        "eks.amazonaws.com/nodegroup",
    ],
)
def test_a_pools_label_goes_before_the_instance_type(label):
    node = World(labels={"node.kubernetes.io/instance-type": "g6.xlarge"}).node
    assert pool_of(node) == "g6.xlarge"
    assert pool_of(replace(node, labels={**node.labels, label: "blue"})) == "blue"


def test_a_family_sent_in_pieces_has_one_header_and_every_sample():
    pieces = list(render([Family("many", "Many.", (({"n": str(n)}, n) for n in range(2500)))]))
    (family,) = text_string_to_metric_families(b"".join(pieces).decode())
    assert len(pieces) > 1
    assert [sample.value for sample in family.samples] == list(range(2500))
