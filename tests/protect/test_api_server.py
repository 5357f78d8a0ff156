"""What the real API server and kubectl make of the result."""

import json

import pytest

from gpuvet.objects.preset import PresetSpec
from gpuvet.records.guard import exam_of
from lab.cluster import Cluster, CommandError
from lab.install import install_chart
from tests.protect.test_files import SETTINGS
from tests.protect.workloads import EXAMPLE, SECRET, deployment, guards, pod, told, vllm
from tests.stacks.samples import preset

pytestmark = pytest.mark.cluster

RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def test_the_api_server_takes_the_result_at_the_restricted_level(protect, gpuvet, tmp_path):
    engine = vllm(securityContext=RESTRICTED, env=[{"name": "VLLM_API_KEY", "valueFrom": SECRET}])
    asking = preset("org/model", reference={"version": 1, "logprobs": [0.0, -3.0, -0.125]}, tolerance=1.0)
    done = protect(asking, pod(engine), deployment(engine), deployment(engine, kind="StatefulSet"))
    with Cluster() as cluster:

        def dry_run(text, *options):
            return cluster.kubectl(
                "create", "--dry-run=server", "-o", "json", *options, "-f", "-", stdin=text
            )

        install_chart(cluster)
        cluster.kubectl("create", "namespace", "models")
        assert "gpuvet-guard" in dry_run(protect(EXAMPLE.read_text()).out)
        assert '"clusterIP": "None"' in dry_run(protect(deployment(name="7b." + "x" * 200)).out)

        levels = (f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn"))
        cluster.kubectl("label", "namespace", "default", *levels)
        cluster.wait_for("the service account", lambda: cluster.get("serviceaccounts", "default", "default"))
        with pytest.raises(CommandError, match="restricted"):
            dry_run(protect(pod()).out)
        stored, *workloads = (
            json.loads(dry_run(text, "--warnings-as-errors")) for text in done.out.split("---\n")
        )
        exams = [exam_of(PresetSpec.model_validate(told(guard))) for guard in guards(workloads).values()]
        assert exams == [exam_of(PresetSpec.model_validate(stored["spec"]))] * 3

        (tmp_path / "f").write_text(SETTINGS)
        by_kubectl = cluster.kubectl(
            "patch", "--local", "-f", tmp_path / "f", "--type=merge", "-p={}", "-o=json"
        )
    assert json.loads(gpuvet("protect", tmp_path / "f", "-o", "json").out)["items"] == [
        json.loads(by_kubectl)
    ]
