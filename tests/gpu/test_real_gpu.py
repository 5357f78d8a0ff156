"""What only real hardware can show. `make test-gpu` runs these."""

import json
import os
import sys

import pytest

from gpuvet_canary.engines.interpreter import python_of
from gpuvet_canary.probes import arithmetic
from gpuvet_canary.programs import matmul

pytestmark = pytest.mark.gpu


@pytest.fixture
def probed(run_gpuvet):
    if not arithmetic.has_gpu(os.environ):
        pytest.fail("this test needs an NVIDIA GPU, and none is visible here", pytrace=False)
    done = run_gpuvet("probe", "-o", "json")
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_nvml_describes_every_gpu(probed):
    labels = probed["labels"]
    assert int(labels["gpuvet.io/count"]) == len(probed["gpus"]) > 0
    assert labels["gpuvet.io/sm"] == labels["gpuvet.io/compute-capability"].replace(".", "")
    assert labels["gpuvet.io/product"]


def test_every_gpu_multiplies_exactly_in_each_format_that_its_labels_promise(probed):
    python = os.environ.get("GPUVET_TEST_PYTHON") or python_of("vllm", os.environ) or sys.executable
    finding = arithmetic.multiply([python, matmul.__file__, str(len(probed["gpus"]))], os.environ)
    assert finding.outcome == "pass", (
        f"{finding.detail} (GPUVET_TEST_PYTHON can name a Python with CUDA torch)"
    )
    promised = [name for name in ("bf16", "fp8") if probed["labels"][f"gpuvet.io/{name}"] == "true"]
    _, _, unavailable = finding.detail.partition("; skipped ")
    assert not any(name in unavailable.partition(" on ")[0] for name in ("fp16", *promised)), finding.detail
