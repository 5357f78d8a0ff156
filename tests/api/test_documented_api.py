"""docs/reference/python-api.md names the whole API, and its examples print what it shows."""

import doctest
import os
import re
from collections import defaultdict
from pathlib import Path

import gpuvet.api
import gpuvet_canary.api
from lab import scripted_vllm
from lab.nvml import A10G, nvml_env
from tests.fit.configs import FP8, write_checkpoint

PAGE = (Path(__file__).parents[2] / "docs/reference/python-api.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_page_lists_exactly_what_is_exported():
    listed = defaultdict(set)
    for module, names in re.findall(r"^\| `(\S+)` \|.*\|(.*)\|$", PAGE, re.MULTILINE):
        listed[module].update(re.findall(r"`(\w+)`", names))
    for module in (gpuvet.api, gpuvet_canary.api):
        assert listed[module.__name__] == set(module.__all__) <= set(vars(module))


def test_the_examples_print_what_the_page_shows(tmp_path, monkeypatch):
    [preset] = blocks("yaml")
    (tmp_path / "preset.yaml").write_text(preset)
    write_checkpoint(tmp_path / "chat-fp8", FP8, {"model.safetensors": 1 << 20})
    engine = scripted_vllm.install(tmp_path / "bin")
    monkeypatch.setenv("PATH", str(engine.parent), prepend=os.pathsep)
    env = {"SCRIPTED_VLLM": "healthy", "HF_HUB_OFFLINE": "1"} | nvml_env(tmp_path, [A10G])
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)

    examples = doctest.DocTestParser().get_doctest("\n".join(blocks("pycon")), {}, "python-api.md", None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(examples)
    assert (failed, attempted) == (0, PAGE.count("\n>>> "))
