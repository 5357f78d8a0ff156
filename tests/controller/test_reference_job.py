"""`referenceFrom: cpu`, with the real controller over an API server in memory."""

import json
from pathlib import Path

import pytest

from gpuvet.kube.presets import preset_from
from gpuvet.objects import labels as keys
from gpuvet.records.cpu_reference import FLAG, message_with
from gpuvet_controller.reference_job import reference_job
from tests.controller.simulation.world import SETTINGS, World

MADE = json.loads((Path(__file__).parents[1] / "detection" / "reference-v1.json").read_text())
CPU = {"model": "org/a", "referenceFrom": "cpu"}


class Fleet(World):
    def edit(self, spec):
        self.apply("chat", spec)
        self.settle()

    def settle(self, after=0):
        self.clock.seconds += after
        self.controller.settle()
        self.start_pods()
        self.controller.settle()

    def jobs(self, *, of_nodes):
        return [job for job, (node, _) in self.unfinished_jobs().items() if bool(node) == of_nodes]

    @property
    def computing(self):
        return self.jobs(of_nodes=False)

    @property
    def canaries(self):
        return self.jobs(of_nodes=True)

    @property
    def status(self):
        return self.api.objects["presets"]["chat"]["status"]

    @property
    def entry(self):
        return self.api.objects["canaryreports"]["n1"]["status"]["presets"]["chat"]

    def condition(self, kind):
        return next(
            (one["status"], one["reason"]) for one in self.status["conditions"] if one["type"] == kind
        )

    def start_pods(self):
        super().start_pods()
        for job in self.computing:
            if not self.api.objects["pods"][job]["spec"]["nodeName"]:
                self.api.patch("pods", job, {"spec": {"nodeName": "cpu-node"}})

    def report(self, message=None, job=None):
        job = job or self.computing[0]
        ended = {"exitCode": 0, "message": message_with(MADE) if message is None else message}
        containers = [{"name": "canary", "state": {"terminated": ended}}]
        self.api.patch("pods", job, {"status": {"phase": "Succeeded", "containerStatuses": containers}})
        self.settle()

    def end(self, job, ending):
        self.end_canary(job, ending)
        self.settle()

    def make_eligible(self, spec):
        self.edit(spec)
        if self.computing:
            self.report()
        self.end(*self.canaries, "pass")
        assert self.label("n1", "chat") == "eligible"

    def recheck(self):
        self.api.patch("presets", "chat", {"metadata": {"annotations": {keys.RECHECK: self.clock.stamp}}})
        self.settle()


@pytest.fixture
def fleet():
    fleet = Fleet(["n1"])
    with fleet.controller:
        fleet.controller.start()
        yield fleet


def test_canaries_wait_for_the_reference_and_then_carry_it(fleet):
    fleet.edit(CPU)
    (job,) = fleet.computing
    assert (fleet.canaries, fleet.label("n1", "chat")) == ([], "pending")
    assert (fleet.entry["wait"], job in fleet.entry["reason"]) == ("ComputingReference", True)
    assert fleet.condition("Progressing") == ("True", "ComputingReference")
    assert json.loads(fleet.container_of(job)["args"][2])["spec"]["revision"] == fleet.head_of("org/a")
    fleet.report()
    assert job not in fleet.api.objects["jobs"]
    (canary,) = fleet.canaries
    sent = json.loads(fleet.container_of(canary)["args"][1])["spec"]
    assert (sent["reference"], "referenceFrom" in sent) == (MADE | {"servedName": "org/a"}, False)
    fleet.end(canary, "pass")
    assert (fleet.label("n1", "chat"), fleet.condition("Progressing")) == ("eligible", ("False", "Judged"))


def test_a_new_controller_reads_the_job_and_gives_it_no_slot(fleet):
    fleet.edit(CPU)
    jobs = fleet.computing
    fleet.controller.start()
    fleet.settle()
    assert (fleet.computing, fleet.controller.leader.nodes.slots.held) == (jobs, 0)


def test_an_eligible_node_keeps_its_label_while_the_reference_is_made_or_fails(fleet):
    fleet.make_eligible({"model": "org/a"})
    fleet.edit(CPU)
    assert (fleet.label("n1", "chat"), fleet.entry["stale"], fleet.canaries) == ("eligible", True, [])
    fleet.end(*fleet.computing, "error")
    assert (fleet.label("n1", "chat"), fleet.entry["wait"], fleet.canaries) == (
        "eligible",
        "ReferenceFailed",
        [],
    )


@pytest.mark.parametrize(
    ("edit", "is_made_again"),
    [
        ({"args": ["--tensor-parallel-size=1", "--served-model-name=x"], "image": "engine:2"}, False),
        ({"prompts": [{"prompt": "a", "expect": "b"}], "namespace": "gpuvet"}, False),
        ({"revision": "main", "model": "hf://org/a"}, False),
        ({"gpus": 0}, False),
        ({"model": "org/b"}, True),
        ({"tokenizer": "org/b"}, True),
        ({"args": ["--max_model_len", "1024"]}, True),
        ({"args": ['--default-chat-template-kwargs={"x": 1}']}, True),
    ],
)
def test_it_is_made_again_only_for_what_changes_it(fleet, edit, is_made_again):
    fleet.make_eligible(CPU)
    fleet.edit(CPU | edit)
    assert (bool(fleet.computing), "reference" not in fleet.status) == (is_made_again, is_made_again)
    assert not (is_made_again and fleet.canaries)


def test_a_recheck_makes_it_again_only_if_the_weights_may_differ(fleet):
    fleet.make_eligible(CPU)
    fleet.recheck()
    assert (fleet.computing, len(fleet.canaries)) == ([], 1)
    fleet.head += 1
    fleet.recheck()
    assert (len(fleet.computing), fleet.canaries, fleet.label("n1", "chat")) == (1, [], "pending")
    fleet.make_eligible(CPU | {"model": "pvc://models/a"})
    fleet.recheck()
    assert (len(fleet.computing), fleet.canaries, fleet.label("n1", "chat")) == (1, [], "eligible")


def test_a_revert_needs_no_job(fleet):
    fleet.make_eligible(CPU)
    kept = fleet.status["reference"]
    fleet.make_eligible(CPU | {"model": "org/b"})
    fleet.edit(CPU)
    assert (fleet.api.objects["jobs"], fleet.status["reference"]) == ({}, kept)
    assert fleet.label("n1", "chat") == "eligible"


def test_the_result_of_a_job_for_other_weights_is_dropped(fleet):
    fleet.edit(CPU)
    (old,) = fleet.computing
    fleet.apply("chat", CPU | {"model": "org/b"})
    fleet.report(job=old)
    assert (old in fleet.api.objects["jobs"], "reference" in fleet.status) == (False, False)
    assert (len(fleet.computing), fleet.canaries) == (1, [])


def test_a_failure_is_reported_and_retried_ever_later(fleet):
    fleet.edit(CPU)
    for errors, seconds in ((1, 60), (2, 120)):
        (job,) = fleet.computing
        fleet.end(job, "killed")
        failure = fleet.status["referenceJob"]["failure"]
        assert (failure["cause"], failure["errors"]) == ("OutOfMemory", errors)
        assert (fleet.label("n1", "chat"), fleet.entry["cause"]) == ("error", "ReferenceFailed")
        assert "OutOfMemory" in fleet.entry["reason"]
        assert fleet.condition("Ready") == fleet.condition("Progressing") == ("False", "ReferenceFailed")
        fleet.settle(after=seconds - 25)
        assert list(fleet.api.objects["jobs"]) == [job]
        assert not fleet.computing
        fleet.settle(after=25)
        assert list(fleet.api.objects["jobs"]) == fleet.computing
    fleet.report()
    assert ("referenceJob" in fleet.status, len(fleet.canaries)) == (False, 1)


@pytest.mark.parametrize("cure", [Fleet.recheck, lambda fleet: fleet.edit(CPU | {"image": "engine:2"})])
def test_a_recheck_or_an_edit_retries_at_once(fleet, cure):
    fleet.edit(CPU)
    fleet.end(*fleet.computing, "error")
    cure(fleet)
    assert (len(fleet.computing), fleet.label("n1", "chat")) == (1, "pending")


@pytest.mark.parametrize("ending", ["preempted", "deleted"])
def test_being_displaced_is_no_attempt(fleet, ending):
    fleet.edit(CPU)
    (job,) = fleet.computing
    fleet.end(job, ending)
    assert (len(fleet.computing), job in fleet.computing) == (1, False)
    assert "failure" not in fleet.status["referenceJob"]


@pytest.mark.parametrize(
    "message",
    [
        message_with(MADE)[:1000],
        message_with({"version": 1}),
        message_with({"logprobs": [0] * 100_000}),
        '{"verdict": "pass", "reason": "a canary ran"}',
        '{"verdict": "pass", "reason": "", "reference": 5}',
    ],
    ids=["cut off", "no scores", "huge", "a canary's", "not packed"],
)
def test_a_message_with_no_reference_is_a_failure(fleet, message):
    fleet.edit(CPU)
    fleet.report(message)
    assert (fleet.status["referenceJob"]["failure"]["cause"], fleet.canaries) == ("NoReport", [])


@pytest.mark.parametrize("mishap", ["refused", "conflict", "lost", "crash"])
def test_the_result_survives_a_write_that_goes_wrong(fleet, mishap):
    fleet.edit(CPU)
    fleet.api.mishaps["presets"].append(mishap)
    fleet.report()
    assert (fleet.computing, len(fleet.canaries)) == ([], 1)


def test_the_job_goes_when_it_is_no_longer_asked_for(fleet):
    fleet.edit(CPU)
    fleet.edit({"model": "org/a"})
    assert (fleet.computing, "referenceJob" in fleet.status, len(fleet.canaries)) == ([], False, 1)
    fleet.edit(CPU)
    fleet.api.remove("presets", "chat")
    fleet.settle()
    assert not fleet.api.objects["jobs"]


def test_none_starts_while_canaries_are_paused(fleet):
    fleet.api.put("configmaps", {"metadata": {"name": keys.CONTROLLER, "annotations": {keys.PAUSED: "busy"}}})
    fleet.edit(CPU)
    assert not fleet.computing
    fleet.api.remove("configmaps", keys.CONTROLLER)
    fleet.settle()
    assert fleet.computing


def test_a_guard_with_no_reference_earns_no_label(fleet):
    fleet.make_eligible({"model": "org/a"})
    fleet.edit({"model": "org/a", "args": ["--seed=1"], "onChange": "withdraw"})
    subject = fleet.subject_of(*fleet.canaries)
    fleet.edit(CPU | {"args": ["--seed=1"], "onChange": "withdraw", "testBy": "replica"})
    fleet.serve("n1", "chat", subject, "pass")
    for step in (fleet.settle, fleet.report):
        step()
        assert fleet.label("n1", "chat") == "pending"
        assert "another reference" in fleet.entry["replicas"][0]["drift"]


def test_a_preset_cannot_have_both_kinds_of_reference(fleet):
    fleet.edit(CPU | {"reference": MADE})
    assert ("not both" in fleet.status["problem"], fleet.api.objects["jobs"]) == (True, {})


@pytest.mark.parametrize(
    ("model", "selector"),
    [
        ("org/a", {"kubernetes.io/arch": "arm64"}),
        ("/models/a", {"kubernetes.io/arch": "arm64", "pool": "h100"}),
    ],
)
@pytest.mark.parametrize("gpus", [{"gpus": 2}, {"deviceClassName": "gpu.nvidia.com"}])
def test_the_job_takes_no_gpu_and_goes_where_the_weights_can_be_read(fleet, model, selector, gpus):
    serving = {"resources": {"limits": {"memory": "200Gi"}}, "runtimeClassName": "nvidia"}
    nodes = {"kubernetes.io/arch": "arm64", "pool": "h100"}
    fleet.edit(CPU | {"model": model, "nodeSelector": nodes, "pod": serving} | gpus)
    preset = preset_from(fleet.api.objects["presets"]["chat"], "gpuvet")
    job = reference_job(preset, SETTINGS)
    pod = job["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert "resourceClaims" not in pod
    assert container["resources"] == {
        "requests": {"cpu": "2", "memory": "6Gi", "ephemeral-storage": "1Gi"},
        "limits": {"memory": "6Gi", "ephemeral-storage": "100Gi"},
    }
    assert (container["args"][0], pod["nodeSelector"], "runtimeClassName" in pod) == (FLAG, selector, False)
    assert ("affinity" in pod, pod["automountServiceAccountToken"]) == (model.startswith("/"), False)
    assert [(owner["kind"], owner["uid"]) for owner in job["metadata"]["ownerReferences"]] == [
        ("Preset", preset.uid)
    ]
