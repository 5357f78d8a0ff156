"""What a Preset and the chart can change in a canary's pod."""

import pytest

from gpuvet.base.errors import BadInput
from gpuvet.base.schema import parse
from gpuvet.gpus.target import Target
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PodOptions, PresetSpec
from gpuvet.records.order import Deadlines, deadlines_for
from gpuvet_controller.jobs import canary_job
from gpuvet_controller.pod_options import not_allowed
from tests.controller.test_job_manifest import SETTINGS, order_of, pod_for
from tests.planner.world import World, resolved


def settings_with(**canary):
    return SETTINGS.model_copy(update={"canary": SETTINGS.canary.model_copy(update=canary)})


def test_a_presets_labels_and_annotations_reach_the_pod_and_cannot_disguise_it():
    own = {
        "labels": {"team": "a", "app.kubernetes.io/name": "x"},
        "annotations": {"gke-gcsfuse/volumes": "1"},
    }
    world = World(presets=[resolved(pod=own)]).step()
    metadata = canary_job(world.plan.launch, world.node, SETTINGS)["spec"]["template"]["metadata"]
    assert (metadata["labels"]["team"], metadata["labels"]["app.kubernetes.io/name"]) == ("a", "gpuvet")
    assert metadata["annotations"].items() >= {"gke-gcsfuse/volumes": "1", "gpuvet.io/node": "n1"}.items()
    with pytest.raises(BadInput, match=r"gpuvet\.io/guard is gpuvet's own key"):
        parse(PodOptions, {"labels": {"gpuvet.io/guard": "true"}}, "pod")


@pytest.mark.parametrize(
    ("own", "leave", "names"),
    [
        ({"securityContext": {"runAsUser": 0}}, {"allow_security_context": True}, "allowSecurityContext"),
        ({"serviceAccountName": "s3"}, {"service_accounts": ("s3",)}, "serviceAccounts"),
    ],
)
def test_a_security_context_or_an_account_needs_the_charts_leave(own, leave, names):
    assert names in not_allowed(SETTINGS.canary, parse(PodOptions, own, "pod"))
    assert not_allowed(settings_with(**leave).canary, parse(PodOptions, own, "pod")) is None


def test_each_field_of_a_security_context_goes_where_kubernetes_takes_it():
    settings = settings_with(
        pod_security_context={"runAsNonRoot": True, "runAsUser": 65532, "runAsGroup": 0},
        security_context={"readOnlyRootFilesystem": True, "allowPrivilegeEscalation": False},
    )
    own = {"securityContext": {"runAsUser": 0, "readOnlyRootFilesystem": False}, "serviceAccountName": "s3"}
    pod = pod_for(settings, pod=own)
    assert pod["securityContext"] == {"runAsNonRoot": False, "runAsUser": 0, "runAsGroup": 0}
    assert pod["containers"][0]["securityContext"] == {
        "readOnlyRootFilesystem": False,
        "allowPrivilegeEscalation": False,
    }
    assert (pod["serviceAccountName"], pod["automountServiceAccountToken"]) == ("s3", False)


@pytest.mark.parametrize(
    ("resources", "requests"),
    [
        ({}, ("1", "4Gi")),
        ({"requests": {"cpu": "8"}}, ("8", "4Gi")),
        ({"limits": {"memory": "2Gi"}}, ("1", None)),
    ],
)
def test_a_canary_requests_cpu_and_memory_and_never_more_than_its_limit(resources, requests):
    asked = pod_for(pod={"resources": resources})["containers"][0]["resources"]["requests"]
    assert (asked.get("cpu"), asked.get("memory")) == requests


@pytest.mark.parametrize(
    ("gib", "gpus", "load"), [(14, 1, 1800), (52, 1, 1836), (700, 8, 13500), (None, 1, 1800), (None, 8, 6660)]
)
def test_deadlines_grow_with_the_weights_or_else_with_the_gpus(gib, gpus, load):
    checkpoint = gib and Checkpoint(weights_bytes=gib * 2**30)
    target = Target(name="h100", compute_capability="9.0", memory_mib=80 * 1024)
    grown = deadlines_for(Deadlines(), PresetSpec(model="a/b", gpus=gpus), checkpoint, target)
    assert (grown.download, grown.load) == (2 * load, load)


def test_a_presets_own_deadline_bounds_the_canary_and_its_pod_and_needs_no_retest():
    pod = pod_for(deadlines={"load": 50_000})
    assert order_of(pod).deadlines == Deadlines(load=50_000)
    assert pod["activeDeadlineSeconds"] > 54_200
    world = World().run("pass")
    world.presets = [resolved(deadlines={"load": 50_000})]
    assert (world.step().label(), len(world.launched)) == ("eligible", 1)
