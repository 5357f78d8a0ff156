"""What only real hardware can show. `make test-gpu` runs these with a Python that has torch."""

import json
import os
import subprocess
import sys

import pytest

from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.inventory import take_inventory
from gpuvet_agent.probe import read_gpus
from gpuvet_canary.judge.agreement import judge_agreement
from gpuvet_canary.judge.limits import apply_limits
from gpuvet_canary.judge.tolerances import tolerances_for
from gpuvet_canary.probes import arithmetic
from gpuvet_canary.programs import devices, matmul
from lab.tools import ROOT

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def inventory():
    if not arithmetic.has_gpu(os.environ):
        pytest.fail("this test needs an NVIDIA GPU, and none is visible here", pytrace=False)
    return take_inventory(read_gpus(30), {}, [], load_catalog())


def printed_by(*arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=ROOT, text=True)


def test_nvml_describes_every_gpu(inventory):
    labels = inventory.labels()
    print(labels, inventory.driver_version)
    assert inventory.claim.status == "unclaimed", inventory.claim.reason
    assert int(labels["gpuvet.io/count"]) == len(inventory.gpus) > 0
    assert labels["gpuvet.io/sm"] == labels["gpuvet.io/compute-capability"].replace(".", "")
    assert labels["gpuvet.io/product"]


def test_the_canary_names_the_gpus_as_the_agent_does(inventory):
    named = [json.loads(line)["uuid"] for line in printed_by(devices.__file__).splitlines()]
    assert named == [gpu.uuid for gpu in inventory.gpus]


def test_every_gpu_multiplies_exactly_in_each_format_that_its_labels_promise(inventory):
    finding = arithmetic.multiply(
        [sys.executable, matmul.__file__, str(len(inventory.gpus))], os.environ, blame=print
    )
    print(finding.detail)
    assert finding.outcome == "pass", finding.detail
    promised = [name for name in ("bf16", "fp8") if inventory.labels()[f"gpuvet.io/{name}"] == "true"]
    _, _, unavailable = finding.detail.partition("; skipped ")
    assert not any(name in unavailable.partition(" on ")[0] for name in ("fp16", *promised)), finding.detail


@pytest.mark.parametrize(("precision", "formats"), [("bf16", []), ("fp8", ["fp8"])])
def test_decode_agrees_with_prefill_within_the_limit(inventory, precision, formats):
    if inventory.labels()[f"gpuvet.io/{precision}"] != "true":
        pytest.skip(f"this GPU has no {precision}")
    checkpoint = os.environ.get("GPUVET_TEST_CHECKPOINT", "")
    scores = json.loads(printed_by("-m", "lab.torch_engine.noise", "cuda", precision, checkpoint))
    limits = tolerances_for(formats, "bfloat16", fine_scales=True)
    findings = [apply_limits(judge_agreement(name, **both), lambda: limits) for name, both in scores.items()]
    print(*(f"{precision} {name}: {f.figure} of {f.limit}" for name, f in zip(scores, findings, strict=True)))
    assert [finding.outcome for finding in findings] == ["pass", "pass"], findings
