"""A program written against a release keeps working. `scripts/released.py` writes the lists."""

import ast
import importlib
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

from gpuvet._moved import MOVED
from lab.tools import ROOT
from scripts.released import parameters

RELEASED = [line for path in Path(__file__).parent.glob("released-*.txt") for line in path.open()]


def broken_calls(old, new):
    """The parameters of `new` that a call written for `old` could trip over."""

    def by_position(names):
        return [name.rstrip("=") for name in names[: next(starred(names), len(names))]]

    def starred(names):
        return (at for at, name in enumerate(names) if name.startswith("*"))

    moved = [name for at, name in enumerate(by_position(old)) if by_position(new)[at : at + 1] != [name]]
    gone = [name for name in old if name != "*" and name not in new and f"{name}=" not in new]
    required = [name for name in new if name[-1] not in "=/" and name[0] != "*" and name not in old]
    return sorted({name.rstrip("=") for name in moved + gone + required})


def test_every_released_module_name_and_parameter_is_still_there():
    assert len(RELEASED) > 1000
    broken = {}
    for line in RELEASED:
        name, old = re.fullmatch(r"([^(\n]+)(?:\((.*)\))?\n", line).groups()
        try:
            thing = pkgutil.resolve_name(name if ":" in name else f"{name}:")
        except (ImportError, AttributeError) as error:
            broken[name] = str(error)
            continue
        if old is not None and (names := broken_calls(old.split(), parameters(thing) or [])):
            broken[name] = names
    assert broken == {}


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        ("a b= * c=", []),
        ("a b= d= * c= e=", []),
        ("a= b= c=", []),
        ("a b * c=", ["b"]),
        ("b= a= * c=", ["a", "b"]),
        ("a * b= c=", ["b"]),
        ("a b=", ["c"]),
        ("a b= * c= d", ["d"]),
    ],
)
def test_a_signature_may_only_gain_what_is_optional(new, broken):
    assert broken_calls(["a", "b=", "*", "c="], new.split()) == broken


def test_an_old_path_gives_the_very_same_thing():
    for old, new in MOVED.items():
        load = pkgutil.resolve_name if ":" in old else importlib.import_module
        assert load(old) is load(new), old
        assert ":" in old or load(old).__spec__.name == new


@pytest.mark.parametrize(
    "script",
    [
        "from gpuvet.judge.answers import Finding",
        "from gpuvet.judge import answers, causes, gibberish, late_text",
        "from gpuvet import preset; preset.Preset",
        "import gpuvet.kube.lookup; gpuvet.kube.lookup.find_node",
        "import gpuvet_canary.layers.tools as old, gpuvet_canary.probes.tools as new; assert old is new",
        "from gpuvet_controller.ledger import Ledger",
        "from gpuvet_cli.page import Page",
        "import gpuvet.preset; gpuvet.errors.BadInput",
        "import gpuvet.judge.verdict; gpuvet.judge.causes.Cause",
        "import gpuvet.stacks.check; gpuvet.stacks.findings.Finding",
        "import gpuvet_canary.run; gpuvet_canary.layers.tools",
        "from gpuvet.verdicts import *; Finding, find",
    ],
)
def test_an_old_path_works_as_a_programs_first_import(script):
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_project_uses_no_old_path_or_name():
    used = set()
    for folder in ("core", "agent", "canary", "controller", "cli", "lab", "bench", "scripts", "tests"):
        for path in (ROOT / folder).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_bytes())):
                if isinstance(node, ast.ImportFrom):
                    used |= {node.module, *(f"{node.module}{s}{a.name}" for a in node.names for s in ".:")}
                elif isinstance(node, ast.Import):
                    used |= {alias.name for alias in node.names}
    assert used & MOVED.keys() == set()
