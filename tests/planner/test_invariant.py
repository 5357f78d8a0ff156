"""The planner alone under startup taints, allowances and forgery, which the controller's test leaves out."""

import json
from datetime import timedelta

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests.agent.machines import L4, gpu, inventory_of
from tests.planner.world import TAINT, World, resolved

NAMES = st.sampled_from(["a", "b"])
FAULTS = st.sampled_from([None, None, None, "mismatch", "lost", "blind", "agent gone"])


class Lifecycle(RuleBasedStateMachine):
    @initialize(born=st.booleans())
    def start(self, born):
        labels = {"preset.gpuvet.io/a": "eligible"} if born else {}
        self.world = World(labels=labels, taints=[TAINT] if born else [])
        self.world.inventory = inventory_of([L4], driver="580")
        self.specs = {"a": {}, "b": {}}
        self.hardware, self.fault = ("GPU-0", "580"), None
        self.tested, self.passed, self.allowed_until = {}, {}, {}
        self.settle()

    def substance(self, name):
        spec = self.specs[name]
        return self.hardware, spec.get("model", "org/model"), spec.get("commit", "c1")

    def settle(self, seconds=0):
        world = self.world
        world.presets = [resolved(name, **spec) for name, spec in self.specs.items()]
        world.step(seconds)
        if world.plan.launch:
            self.tested[world.job] = self.substance(world.job.preset)

    @rule(uuid=st.sampled_from(["GPU-0", "GPU-1"]), driver=st.sampled_from(["580", "590"]), fault=FAULTS)
    def the_agent_reports(self, uuid, driver, fault):
        world, is_blind = self.world, fault in ("blind", "agent gone")
        self.hardware, self.fault = self.hardware if is_blind else (uuid, driver), fault
        card = gpu(L4, uuid=self.hardware[0], lost=fault == "lost")
        claim = {"gpuvet.io/claimed-class": "h100"} if fault == "mismatch" else {}
        world.inventory = None if fault == "blind" else inventory_of([card], claim, driver=self.hardware[1])
        world.agent_is_running = fault != "agent gone"
        self.settle()

    @rule(
        name=NAMES,
        edit=st.sampled_from(
            [
                {},
                {"commit": "c2"},
                {"model": "org/b"},
                {"args": ["-O3"]},
                {"gpus": 0},
                {"gpus": 2},
                {"recheck": "2"},
                None,
            ]
        ),
    )
    def a_preset_changes(self, name, edit):
        self.specs = {key: spec for key, spec in (self.specs | {name: edit}).items() if spec is not None}
        self.settle()

    @precondition(lambda self: self.world.job)
    @rule(
        verdict=st.sampled_from(["pass", "pass", "pass", "fail", "error"]),
        preempted=st.sampled_from([0, 0, 0, 1]),
    )
    def the_canary_ends(self, verdict, preempted):
        job = self.world.job
        self.world.finish(verdict, disrupted=bool(preempted))
        if not preempted and verdict != "error":
            self.passed[job.preset] = self.tested[job] if verdict == "pass" else None
        self.settle()

    @rule(name=NAMES, what=st.sampled_from(["label", "job", "report", "taint", "pause"]))
    def someone_meddles(self, name, what):
        world = self.world
        match what:
            case "label":
                world.set_node(labels={**world.node.labels, f"preset.gpuvet.io/{name}": "eligible"})
            case "job":
                world.finish("pass", world.add_job(name))
            case "report":
                world.report = None
            case "taint":
                world.set_node(taints=[])
            case "pause":
                world.paused = None if world.paused else "why"
        self.settle()

    @rule(name=NAMES)
    def an_operator_allows(self, name):
        until = self.allowed_until[name] = self.world.now + timedelta(seconds=500)
        allowance = {f"allow.gpuvet.io/{name}": json.dumps({"until": until.isoformat(), "reason": "x"})}
        self.world.set_node(annotations={**self.world.node.annotations, **allowance})
        self.settle()

    @rule(seconds=st.sampled_from([1, 400, 2000]))
    def time_passes(self, seconds):
        self.settle(seconds)

    @invariant()
    def eligible_means_a_pass_for_this_hardware_and_checkpoint(self):
        world = self.world
        for name in ("a", "b"):
            is_excepted = world.node.has_taint(TAINT["key"]) or world.now < self.allowed_until.get(
                name, world.now
            )
            if world.label(name) == "eligible" and not is_excepted:
                assert self.passed.get(name) == self.substance(name)
                assert world.entry(name).last_verdict.evidence.verdict == "pass"
                assert self.fault not in ("mismatch", "lost")
                assert self.specs[name] != {"gpus": 2} or self.fault in ("blind", "agent gone")

    @invariant()
    def one_canary_runs_and_the_taint_does_not_stay(self):
        world = self.world
        assert (
            sum(not any(pod.finished and not pod.disrupted for pod in pods) for pods in world.jobs.values())
            <= 1
        )
        if world.node.taints:
            assert world.now < world.report.birth.held_since + world.policy.startup_deadline


Lifecycle.TestCase.settings = settings(max_examples=120, stateful_step_count=30)
TestLifecycle = Lifecycle.TestCase
