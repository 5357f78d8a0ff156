"""Everything that reads a node affinity selects the nodes that the scheduler would."""

import pytest

from gpuvet.base.errors import BadInput
from gpuvet.gpus.accelerator_classes import parse_class
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.inventory import take_inventory
from gpuvet.gpus.reading import Reading
from gpuvet.objects.node import Node
from gpuvet.objects.selectors import Affinity
from gpuvet_cli.cluster.workloads import workload_from
from gpuvet_cli.fleet.installation import Installation
from gpuvet_cli.fleet.workload import spell
from tests.agent.machines import H100, accelerator_class, gpu
from tests.stacks.samples import TYPE, converted, imported, llm, verdicts

NODE = Node("n1", "uid", {"zone": "a"})


def labelled(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


def named(operator, *names):
    return {"matchFields": [{"key": "metadata.name", "operator": operator, "values": list(names)}]}


def affinity(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": list(terms)}}
    return {"nodeAffinity": required}


def pod(written):
    spec = {"affinity": written, "containers": []}
    return workload_from({"metadata": {"name": "p", "namespace": "models"}, "spec": spec})


def a100_class(written):
    item = accelerator_class("older", "a100")
    item["spec"]["discovery"]["affinity"] = written
    return parse_class(item, "test")


def by_explain(written):
    return not pod(written).unmet_on(NODE)


def by_status(written):
    return Installation(agent_affinity=Affinity.model_validate(written)).expects(NODE)


def by_the_agent(written):
    reading, classes = Reading(gpus=[gpu(H100)]), [a100_class(written)]
    return take_inventory(reading, NODE.labels, classes, load_catalog(), NODE.name).claim.status == "mismatch"


def by_import(written):
    (conversion,) = converted(llm(pod={"affinity": written}))
    return any(
        all(need.holds(NODE.labels, NODE.name) for need in term) for term in conversion.draft.placement
    )


@pytest.mark.parametrize("selects", [by_explain, by_status, by_the_agent, by_import])
@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([named("In", "n1")], True),
        ([named("In", "n2")], False),
        ([named("NotIn", "n2")], True),
        ([labelled("zone", "In", "a") | named("In", "n1")], True),
        ([labelled("zone", "In", "a") | named("NotIn", "n1")], False),
        ([labelled("zone", "In", "b") | named("In", "n1")], False),
        ([labelled("zone", "In", "b"), named("In", "n1")], True),
        ([labelled("zone", "In", "a") | {"matchFields": None}], True),
        ([labelled("metadata.name", "In", "n1")], False),
        ([named("In", "n1", "n2")], False),
        ([named("Exists")], False),
        ([{}], False),
        ([{}, labelled("zone", "In", "a")], True),
        ([{}, labelled("zone", "In", "b")], False),
    ],
)
def test_every_reader_selects_the_same_nodes(selects, terms, expected):
    assert selects(affinity(*terms)) is expected


def test_a_nodes_name_is_not_among_the_labels_that_a_pod_depends_on():
    assert Affinity.model_validate(affinity(labelled("zone", "Exists") | named("In", "n1"))).keys() == {
        "zone"
    }


def test_explain_says_why_an_empty_term_selects_nothing():
    assert list(map(spell, pod(affinity({})).unmet_on(NODE))) == ["a node affinity term that is not empty"]


def test_import_warns_that_a_choice_by_name_is_not_carried_over():
    assert (
        "node affinity is not carried over" in imported(llm(pod={"affinity": affinity(named("In", "n1"))}))[1]
    )


def test_check_judges_the_hardware_beside_a_name():
    written = affinity(labelled(TYPE, "In", "g5.xlarge") | named("NotIn", "n1"))
    assert verdicts(llm("hf://org/fp8", pod={"affinity": written})) == [("error", "fit")]


def test_a_misspelt_match_fields_is_bad_input():
    with pytest.raises(BadInput, match="did you mean matchFields"):
        a100_class(affinity({"matchField": named("In", "n1")["matchFields"]}))
