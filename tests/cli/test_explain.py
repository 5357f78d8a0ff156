from typing import get_args

import pytest

from gpuvet.base.errors import BadInput
from gpuvet.fitting import fit
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.target import target_of_gpu
from gpuvet.records.causes import Cause
from gpuvet_cli.cluster.workloads import workload_from
from gpuvet_cli.fleet.pod_explanation import explain_pod
from gpuvet_cli.render.explain_text import write_node, write_pod
from tests.agent.machines import A10G
from tests.cli.fleets import HOSTILE, failed, passed, prose, snapshot, text_of
from tests.planner.world import TAINT, World, resolved

CHAT = {"preset.gpuvet.io/chat": "eligible"}


def pod_among(worlds, selector=CHAT, terms=None, **spec):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms or []}}
    spec |= {"nodeSelector": selector, "affinity": {"nodeAffinity": required}}
    spec["containers"] = [{"resources": {"limits": {"nvidia.com/gpu": "1"}}}]
    status = {"conditions": [{"type": "PodScheduled", "message": "1 Insufficient cpu"}]}
    pod = workload_from({"metadata": {"name": "p", "namespace": "models"}, "spec": spec, "status": status})
    fleet = snapshot(**worlds)
    return explain_pod(pod, list(fleet.nodes.values()), fleet.view, fleet.presets, fleet.installation, None)


def states(told):
    return {group.state: group.nodes for group in told.groups}


def test_every_cause_has_a_meaning_and_a_remedy():
    assert set(get_args(fit.Cause)) <= set(Cause)
    assert all(cause.meaning.endswith(".") and cause.fix.endswith(".") for cause in Cause)


def test_advice_follows_the_code_of_a_wait_whatever_its_words():
    world = World(cordoned=True).step()
    misleading = world.entry().model_copy(update={"reason": "canaries are paused: the agent has no free GPU"})
    world.report = world.report.model_copy(update={"presets": {"chat": misleading}})
    (told,) = snapshot(n=world).explain("n").presets
    assert (told.wait, told.fix) == ("Cordoned", "No canary starts on a cordoned node.")
    assert [step.command for step in told.next] == ["kubectl uncordon n"]


def test_an_error_keeps_its_fix_apart_whatever_a_name_holds():
    with pytest.raises(BadInput) as raised:
        target_of_gpu("a;b", load_catalog())
    assert (raised.value.cause, raised.value.problem) == (Cause.BAD_INPUT, "'a;b' is not a known GPU")
    assert raised.value.fix.startswith("give --compute-capability")
    assert str(raised.value) == f"{raised.value.problem}; {raised.value.fix}"


def test_a_failed_node_shows_claim_fit_evidence_log_and_the_way_out():
    text = text_of(write_node, snapshot(n=failed(HOSTILE)).explain("n"), context="prod")
    for words in (
        "unclaimed NVML found 1 x NVIDIA L4",
        "fit fits this node",
        "arithmetic pass 0.002, limit 0.05",
        "vLLM 0.35.0",
        "fallback FP8 runs through Marlin",
        "driver 580.95.05, commit c1",
        "kubectl logs -n gpuvet job/",
        "gpuvet recheck chat --node n --context prod",
    ):
        assert words in prose(text)
    assert all(len(line) <= 80 and line.isprintable() for line in text.splitlines())


@pytest.mark.parametrize(
    ("world", "advice"),
    [
        (World(cordoned=True).step(), "kubectl uncordon n"),
        (World(ready=False).step(), "kubectl describe node n"),
        (World(devices=frozenset()).step(), "Check NVIDIA's device plugin"),
        (World().step(), "canary.maxConcurrent"),
        (
            World().step().set_pod(node=None, unschedulable="Insufficient nvidia.com/gpu").step(),
            "servingPods",
        ),
        (World().run("error"), "the next is due at 2026-01-01 00:01 UTC"),
        (World(presets=[resolved(nodeSelector={"pool": "a"})]).step(), "its nodeSelector needs pool=a"),
    ],
)
def test_a_node_without_a_verdict_says_what_would_bring_one(world, advice):
    assert advice in prose(text_of(write_node, snapshot(n=world).explain("n")))


def test_a_blocked_pod_gets_a_reason_for_each_group_of_nodes():
    presets = [resolved(requirements={"minComputeCapability": "8.9"})]
    worlds = {
        "bad1": failed("one", presets=presets),
        "bad2": failed("two", presets=presets),
        "old": World([A10G], presets).step(),
        "born": World(presets=presets, labels=CHAT, taints=[TAINT], devices=frozenset()).step(),
        "cpu": World(presets=presets, devices=frozenset()),
    }
    told = pod_among(worlds)
    assert told.blocked_by_gpuvet
    assert states(told) == {
        "failed": ("bad1", "bad2"),
        "held": ("born",),
        "refused": ("old",),
        "excluded": ("cpu",),
    }
    assert "gpuvet explain bad1 -p chat" in text_of(write_pod, told)
    assert not pod_among(worlds, tolerations=[{"operator": "Exists"}], nodeName="born").blocked_by_gpuvet


def test_with_an_eligible_node_the_scheduler_has_the_word():
    told = pod_among({"good": passed(), "bad": failed()})
    assert not told.blocked_by_gpuvet
    assert "gpuvet is not the reason" in told.reason
    assert "scheduler 1 Insufficient cpu" in prose(text_of(write_pod, told))


@pytest.mark.parametrize(
    ("selector", "is_blocked", "says"),
    [
        ({"preset.gpuvet.io/chta": "eligible"}, True, "no Preset chta (did you mean chat?)"),
        ({"preset.gpuvet.io/chat": "true"}, True, "Select the value `eligible`"),
        ({"gpuvet.io/fp4": "true"}, True, "here that label is false"),
        ({"gpuvet.io/fp9": "true"}, True, "writes no label gpuvet.io/fp9"),
        (CHAT | {"zone": "b"}, False, "the pod needs zone=b"),
        ({}, False, "selects none of its labels"),
    ],
)
def test_a_selector_that_no_node_meets_is_named(selector, is_blocked, says):
    told = pod_among({"good": passed()}, selector)
    assert told.blocked_by_gpuvet is is_blocked
    assert says in prose(text_of(write_pod, told))


def test_any_one_term_of_an_affinity_is_enough():
    newer = {"matchExpressions": [{"key": "gpuvet.io/sm", "operator": "Gt", "values": ["89"]}]}
    named = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}
    told = pod_among({"a": passed(), "b": passed()}, terms=[newer, named])
    assert states(told) == {"qualifies": ("b",), "unsuited": ("a",)}
    assert told.needs[0] == ("preset.gpuvet.io/chat=eligible", "gpuvet.io/sm>89")


def test_an_eligible_node_that_the_pod_does_not_tolerate_is_no_place_for_it():
    fenced = passed().set_node(taints=[{"key": "team", "effect": "NoSchedule"}])
    told = pod_among({"good": fenced, "bad": failed()})
    assert (told.blocked_by_gpuvet, states(told)) == (True, {"failed": ("bad",), "excluded": ("good",)})
