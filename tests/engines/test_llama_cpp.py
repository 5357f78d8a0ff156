"""A real server that is neither vLLM nor SGLang gets the probes that it can take."""

import json
import subprocess
import time

import pytest
import requests

from gpuvet_canary.engines.process import free_port
from lab.checkpoints import gguf_checkpoint
from lab.tools import TOOLS_BIN, installed

pytestmark = pytest.mark.vllm


@pytest.fixture
def judge(run_gpuvet):
    def run(*flags):
        port, model = free_port(), gguf_checkpoint() / "model-Q8_0.gguf"
        command = [
            installed(TOOLS_BIN / "llama-server"),
            "-m",
            model,
            "--alias",
            "smol",
            "-c",
            "2048",
            *flags,
        ]
        with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port), "-t", "1"]) as server:
            try:
                while not is_up(url := f"http://127.0.0.1:{port}"):
                    assert server.poll() is None
                    time.sleep(0.2)
                return json.loads(run_gpuvet("canary", "smol", "--url", url, "-o", "json").stdout)
            finally:
                server.kill()

    return run


def is_up(url):
    try:
        return requests.get(f"{url}/health", timeout=5).ok
    except requests.RequestException:
        return False


def test_a_healthy_server_passes_what_it_offers_and_skips_the_rest(judge):
    result = judge()
    outcomes = {probe["name"]: probe["outcome"] for probe in result["probes"]}
    assert result["verdict"] == "pass", result
    assert {outcomes[name] for name in ("known-answer", "stream", "stop-string", "json-schema")} == {"pass"}
    assert outcomes["fixed-text"] == "skipped"


def test_a_server_that_writes_nonsense_fails(judge):
    assert judge("--rope-freq-base", "1")["verdict"] == "fail"
