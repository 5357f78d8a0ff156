"""A canary whose thread dies still gives a result, leaves no engine, and spares its caller."""

import os
from pathlib import Path

import pytest

from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.order import Order
from gpuvet_canary import run


@pytest.fixture(autouse=True)
def scripted_engine(monkeypatch, scripted_path):
    monkeypatch.setenv("PATH", scripted_path)
    monkeypatch.setenv("SCRIPTED_VLLM", "healthy")
    monkeypatch.setenv("HF_TOKEN", "opensesame")


def children():
    return set(Path(f"/proc/self/task/{os.getpid()}/children").read_text().split())


def test_a_log_reader_that_dies_is_an_internal_error():
    def transcript(line):
        if line.startswith("vllm |"):
            raise RuntimeError("cannot store opensesame")

    before = children()
    order = Order(name="p", spec=PresetSpec(model="org/model"), checkpoint=Checkpoint(dtype="bfloat16"))
    result = run.run_canary(order, print, transcript)
    assert (result.verdict, result.cause) == ("error", "InternalError")
    assert "reads the engine's log died of RuntimeError: cannot store ***" in result.reason
    assert children() <= before


@pytest.mark.parametrize(
    ("target", "outcome"),
    [(None, ("pass", None)), ({"name": "a", "computeCapability": "8.6"}, ("error", "InternalError"))],
)
def test_a_checkpoint_reader_that_dies_is_heard_and_stops_a_run_that_needs_it(monkeypatch, target, outcome):
    monkeypatch.setattr(run, "read_checkpoint", lambda *_: 1 / 0)
    lines = []
    result = run.run_canary(Order(name="p", spec=PresetSpec(model="org/model"), target=target), lines.append)
    assert (result.verdict, result.cause) == outcome
    assert any("internal error: ZeroDivisionError" in line for line in lines)
