import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gpuvet.engines.flags import Flags
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.order import Order
from gpuvet_canary.engines.launch import python_of
from gpuvet_canary.judge.arithmetic import MatrixProduct, judge_products
from gpuvet_canary.probes import arithmetic
from gpuvet_canary.run import run_canary
from lab.tools import ROOT, VLLM_BIN, installed

WRONG = json.dumps({"device": "cuda:1", "format": "fp8", "wrong": 3})


@pytest.fixture(scope="module")
def on_the_cpu():
    command = [installed(VLLM_BIN / "python"), Path(__file__).with_name("faulty_matmul.py")]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": f"{ROOT}/core:{ROOT}/canary"})
    return {
        name: judge_products([MatrixProduct(**p) for p in found])
        for name, found in json.loads(output).items()
    }


@pytest.mark.parametrize(
    ("fault", "outcome", "says"),
    [
        ("none", "pass", "in fp16, bf16, fp8 on cpu"),
        ("another order", "pass", "in fp16, bf16, fp8 on cpu"),
        ("no fp8", "pass", "skipped fp8 on cpu: only supported from 8.9"),
        ("old torch", "pass", "skipped fp8 on cpu"),
        ("bad memory", "error", "uncorrectable ECC error encountered, in fp8 on cpu"),
        ("one bit", "fail", "in bf16 on cpu"),
        ("short significand", "fail", "in fp16 on cpu"),
        ("doubled scale", "fail", "in fp8 on cpu"),
        ("nan", "fail", "in fp8 on cpu"),
    ],
)
def test_only_a_wrong_product_fails(on_the_cpu, fault, outcome, says):
    assert on_the_cpu[fault].outcome == outcome
    assert says in on_the_cpu[fault].detail


@pytest.mark.parametrize(
    ("script", "outcome", "says"),
    [
        ("exec sleep 60", "error", "did not finish"),
        ("kill -SEGV $$", "error", "status -11"),
        ("echo torch sees no GPU >&2; exit 1", "skipped", "torch sees no GPU"),
        (f"echo a warning; echo '{WRONG}'; exit 9", "fail", "fp8 on cuda:1"),
    ],
)
def test_a_child_that_cannot_tell_fails_nothing(script, outcome, says):
    finding = arithmetic.multiply(
        ["sh", "-c", script], os.environ, deadline=0.1 if "sleep" in script else 60, blame=print
    )
    assert (finding.outcome, says in finding.detail) == (outcome, True)


def test_a_wrong_product_fails_before_the_engine_starts(tmp_path, monkeypatch):
    python = tmp_path / "python3"
    python.write_text(f"#!/bin/sh\necho '{WRONG}'\n")
    python.chmod(0o755)
    monkeypatch.setattr(arithmetic, "has_gpu", lambda _: True)
    lines = []
    spec = PresetSpec(model=str(tmp_path), command=(str(python), "-m", "vllm.entrypoints.cli.main"))
    result = run_canary(Order(name="m", spec=spec), lines.append)
    assert (result.verdict, result.cause) == ("fail", "WrongArithmetic")
    assert not any(line.startswith("starting") for line in lines)


def test_with_no_gpu_no_child_is_started(monkeypatch):
    monkeypatch.setattr(arithmetic, "multiply", pytest.fail)
    gpus = arithmetic.OwnGpus(PresetSpec(model="m"), Flags([]), {"CUDA_VISIBLE_DEVICES": ""}, print)
    with pytest.raises(arithmetic.Unsupported, match="no GPU"):
        arithmetic.on_the_gpus(gpus, 0)


@pytest.mark.parametrize(
    "start", ["#!{python}\n", "#!/usr/bin/env python3\n", '#!/bin/sh\n\'\'\'exec\' "{python}" "$0" "$@"\n']
)
def test_torch_comes_from_the_python_that_runs_the_engine(tmp_path, start):
    python = tmp_path / "python3"
    python.symlink_to(sys.executable)
    (tmp_path / "vllm").write_text(start.format(python=python))
    (tmp_path / "vllm").chmod(0o755)
    assert python_of("vllm", {"PATH": str(tmp_path)}) == str(python)


@pytest.mark.parametrize(
    ("gpus", "args", "held"),
    [
        (1, [], 1),
        (4, [], 4),
        (1, ["-tp=2", "-pp", "3"], 6),
        (1, ["-dp=8", "--data-parallel-size-local=2"], 2),
    ],
)
def test_only_the_gpus_that_the_engine_will_use_are_touched(gpus, args, held):
    assert arithmetic.gpus_held(PresetSpec(model="m", gpus=gpus), Flags(args)) == held
