"""What the API server makes of the shipped manifests."""

import pytest

from gpuvet.base.documents import parse_objects
from gpuvet.base.schema import parse
from gpuvet_controller.settings import ControllerSettings
from lab.cluster import CommandError
from lab.install import MANIFESTS, NAMESPACE, preset

pytestmark = pytest.mark.cluster

DRY_APPLY = ("apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f")


def test_the_api_server_takes_the_examples_and_refuses_bad_presets(cluster):
    applied = cluster.kubectl("apply", "--dry-run=server", "-f", MANIFESTS / "examples")
    assert len(applied.splitlines()) == len(list((MANIFESTS / "examples").glob("*.yaml")))
    for bad, says in [
        (preset("x" * 64, model="a/b"), "label key"),
        (preset("typo", model="a/b", fallbak="test"), "fallbak"),
        (preset("word", model="a/b", fallback="maybe"), "refuse"),
    ]:
        with pytest.raises(CommandError, match=says):
            cluster.apply(bad)


@pytest.mark.parametrize(
    ("account", "request_"),
    [
        ("agent", "update canaryreports"),
        ("agent", "delete nodes"),
        ("controller", "update gpuinventories"),
        ("controller", "create jobs -n kube-system"),
        ("controller", "list secrets -n gpuvet"),
        ("controller", "get secrets -n default"),
        ("canary", "get nodes"),
    ],
)
def test_no_account_has_more_rights_than_it_needs(cluster, account, request_):
    with pytest.raises(CommandError, match=r"\nno\n"):
        cluster.kubectl(
            "auth", "can-i", *request_.split(), f"--as=system:serviceaccount:{NAMESPACE}:gpuvet-{account}"
        )


@pytest.mark.parametrize("values", sorted(MANIFESTS.glob("values/*.yaml")), ids=lambda path: path.stem)
def test_each_platforms_values_make_a_chart_that_the_server_and_the_controller_take(cluster, values):
    text = cluster.helm(
        "template", "gpuvet", MANIFESTS / "chart", "-n", NAMESPACE, "-f", values, "--no-hooks"
    )
    cluster.kubectl(*DRY_APPLY, "-", stdin=text)
    (stored,) = (
        item["data"] for item in parse_objects(text, "chart") if "settings.yaml" in item.get("data", {})
    )
    (settings,) = parse_objects(stored["settings.yaml"], "settings")
    assert parse(ControllerSettings, settings, "settings").namespace == NAMESPACE


def test_on_openshift_no_pod_names_a_user_id(cluster):
    def rendered(*values):
        return cluster.helm("template", "gpuvet", MANIFESTS / "chart", "-n", NAMESPACE, *values)

    assert "runAsUser" in rendered()
    assert "runAsUser" not in rendered("-f", MANIFESTS / "values/openshift.yaml")


def test_the_plain_install_is_one_that_the_server_takes(cluster):
    assert "daemonset.apps/gpuvet-agent" in cluster.kubectl(*DRY_APPLY, MANIFESTS / "install.yaml")
