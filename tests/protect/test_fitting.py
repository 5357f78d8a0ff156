"""The guard asks for nothing that would change how its pod is judged. tests/injection asks the API server."""

import pytest

from tests.protect.workloads import pod, the_guard, vllm

AMOUNTS = {"cpu": "8", "memory": "32Gi"}
PROFILE = {"seccompProfile": {"type": "RuntimeDefault"}}


@pytest.mark.parametrize(
    "given",
    [
        pod(),
        pod(vllm(resources={"requests": {"cpu": 0, "memory": "0.0Gi"}})),
        pod(vllm(resources={"limits": AMOUNTS}), resources={"limits": AMOUNTS}),
    ],
)
def test_it_asks_for_nothing_in_a_best_effort_pod_or_one_with_its_own_resources(protect, given):
    assert "resources" not in the_guard(protect(given))


def test_chosen_resources_take_the_place_of_the_usual_ones(protect):
    done = protect(pod(), options=["--resources", "cpu=0.5, requests.memory=128Mi,limits.memory=1G"])
    assert the_guard(done)["resources"] == {
        "requests": {"cpu": "0.5", "memory": "128Mi"},
        "limits": {"cpu": "0.5", "memory": "1G"},
    }


@pytest.mark.parametrize("text", ["", "cpu", "gpu=1", "memory=1GB", "requests.memory=1Gi,limits.memory=1G"])
def test_resources_that_no_pod_could_have_are_bad_input(protect, text):
    done = protect(pod(), options=["--resources", text])
    assert (done.code, "--resources" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("given", "has_one"),
    [(pod(), False), (pod(securityContext=PROFILE), False), (pod(vllm(securityContext=PROFILE)), True)],
)
def test_it_has_a_seccomp_profile_only_where_each_container_has_its_own(protect, given, has_one):
    assert ("seccompProfile" in the_guard(protect(given))["securityContext"]) == has_one


def test_it_keeps_nothing_on_the_nodes_disk(protect):
    volumes = protect(pod()).objects[0]["spec"]["volumes"]
    assert [v["emptyDir"] for v in volumes if "emptyDir" in v] == [{"medium": "Memory", "sizeLimit": "16Mi"}]
