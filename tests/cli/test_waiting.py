import pytest

from gpuvet.objects.selectors import Affinity
from gpuvet_cli.fleet.installation import Installation
from gpuvet_cli.fleet.overview import Scope
from gpuvet_cli.fleet.waiting import answer, awaited
from tests.agent.machines import A10G, H100, L4, inventory_of
from tests.cli.fleets import ALLOWED, failed, passed, snapshot
from tests.planner.world import TAINT, World, resolved

ALL = Scope()
FP8 = {"requirements": {"minComputeCapability": "8.9"}}


def said(scope=ALL, **worlds):
    overview = snapshot(**worlds).overview()
    return answer(overview, scope).word, awaited(overview, scope)


def unreported(**options):
    world = World(**options).set_node(labels={})
    world.inventory = None
    return world


def test_a_refusal_is_a_no_only_where_it_leaves_a_preset_without_a_node():
    good, old = passed(presets=[resolved(**FP8)]), World([A10G], [resolved(**FP8)]).step()
    assert said(good=good, old=old) == ("yes", None)
    assert said(old=old) == ("no", None)


def test_a_wrong_answer_or_a_mismatch_is_a_no_even_while_others_are_awaited():
    liar = World(labels={"gpuvet.io/claimed-class": "h100"}).step()
    assert said(good=passed(), liar=liar) == ("no", None)
    assert said(bad=failed(), slow=World().step()) == ("no", "1 verdict")


def test_an_error_or_a_retest_that_could_not_tell_is_not_a_yes():
    assert said(good=passed(), odd=World().run("error")) == ("unknown", None)
    edited = passed()
    edited.presets = [resolved(args=["--x"])]
    assert said(edited=edited.run("error")) == ("unknown", None)


def test_an_empty_cluster_is_never_a_yes():
    assert said() == ("unknown", "a Preset")
    assert said(n=World(presets=[resolved(nodeSelector={"a": "b"})])) == ("unknown", "a GPU node for chat")
    assert said(Scope(nodes=["late"]), n=passed()) == ("unknown", "late to appear as a GPU node")


@pytest.mark.parametrize("judged", [passed, failed, lambda: World().run("error")])
@pytest.mark.parametrize(
    "presets",
    [
        [resolved(args=["--x"])],
        [resolved(commit="c2")],
        [resolved(recheck="2026")],
        [resolved(overrides=[{"class": "l4", "args": ["--x"]}])],
    ],
)
def test_a_change_is_awaited_before_the_controller_has_seen_it(judged, presets):
    world = judged()
    world.presets = presets
    assert said(n=world) == ("unknown", "1 verdict")
    assert said(n=world.step()) == ("unknown", "1 verdict")
    assert said(n=world.finish("pass").step()) == ("yes", None)


def test_a_new_preset_a_lowered_requirement_and_new_hardware_are_awaited():
    added, lowered, swapped = passed(), World([A10G], [resolved(**FP8)]).step(), passed([L4])
    added.presets.append(resolved("new"))
    lowered.presets = [resolved()]
    swapped.inventory = inventory_of([H100])
    assert {said(n=world) for world in (added, lowered, swapped)} == {("unknown", "1 verdict")}


def test_an_allowance_is_awaited_and_then_counts_as_eligible():
    world = failed().set_node(annotations=ALLOWED)
    assert said(n=world) == ("unknown", "1 verdict")
    assert said(n=world.step()) == ("yes", None)


def test_a_verdict_is_awaited_until_its_label_is_written():
    world = passed()
    world.set_node(labels={**world.node.labels, "preset.gpuvet.io/chat": "pending"})
    assert said(n=world) == ("unknown", "1 verdict")
    assert "startup taint" in said(n=passed().set_node(taints=[TAINT]))[1]


def test_a_new_node_is_awaited_only_if_an_agent_will_come():
    assert said(old=passed(), new=unreported()) == ("unknown", "the agent to report new")
    assert said(old=passed(), cpu=unreported(devices=frozenset())) == ("yes", None)
    elsewhere = Installation(agent_selector={"pool": "a"}, agent_affinity=Affinity())
    assert said(installation=elsewhere, old=passed(), other=unreported()) == ("yes", None)


H100_FLAGS = {"class": "h100", "args": ["--x"]}


@pytest.mark.parametrize(
    "edit",
    [
        {"nodeSelector": {"gpuvet.io/bf16": "true"}},
        {"deadlines": {"load": 900}},
        {"overrides": [H100_FLAGS | {"args": ["--y"]}]},
    ],
)
def test_an_edit_that_means_nothing_on_a_node_rewrites_no_report_and_is_not_awaited(edit):
    world = passed(presets=[resolved(overrides=[H100_FLAGS])])
    before, world.presets = world.report, [resolved(**{"overrides": [H100_FLAGS], **edit})]
    assert said(n=world) == ("yes", None)
    assert world.step().report == before


def test_a_pinned_digest_rewrites_no_report_of_a_node_that_is_waiting_or_does_not_fit():
    for world in (World([L4], [resolved(**FP8)], cordoned=True), World([A10G], [resolved(**FP8)])):
        before, world.presets = world.step().report, [resolved(digest="default@sha256:1", **FP8)]
        assert world.step().report == before


def test_a_pass_on_another_digest_than_the_pinned_one_is_awaited():
    world = World().run("pass", image_digest="default@sha256:1")
    world.presets = [resolved(digest="default@sha256:2")]
    assert said(n=world) == said(n=world.step()) == ("unknown", "1 verdict")


def test_a_refusal_from_before_an_edit_is_awaited_while_the_agent_is_away():
    world = World(presets=[resolved(gpus=2)]).step()
    world.presets, world.agent_is_running = [resolved()], False
    assert world.step().label() == "refused"
    assert said(n=world) == ("unknown", "1 verdict")


def test_an_earlier_releases_report_is_awaited_until_it_is_planned_once():
    world = passed()
    before, entry = world.report, world.entry().model_copy(update={"planned_for": None})
    world.report = before.model_copy(update={"presets": {"chat": entry}})
    assert said(n=world) == ("unknown", "1 verdict")
    assert (world.step().report, world.plan.launch) == (before, None)
    assert said(n=world) == ("yes", None)
