"""Every flag that gpuvet passes or reads, put to vLLM's own parser. No engine starts."""

import json
import os
import subprocess

import pytest

from gpuvet.engines.vllm import VLLM
from gpuvet.engines.words import token_count
from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.engines.vllm.launch import engine_command
from lab.tools import VLLM_BIN

PARSE = """
import json, sys
from vllm.entrypoints.launchers.cli_args import make_arg_parser
from vllm.utils.argparse_utils import FlexibleArgumentParser
parser = make_arg_parser(FlexibleArgumentParser())
parsed = [vars(parser.parse_args(words)) for words in json.load(sys.stdin)]
names = {name: action.dest for action in parser._actions for name in action.option_strings}
print(json.dumps([parsed, names], default=str))
"""
ABBREVIATED = {flag.shortest: flag.name for flag in VLLM.flags if flag.shortest}
ALIASES = {alias: flag.name for flag in VLLM.flags for alias in flag.aliases}
LENGTHS = ["4096", "32k", "32K", "25.6k", "1M"]


@pytest.mark.vllm
def test_vllm_reads_each_flag_as_gpuvet_means_it(tmp_path):
    config = tmp_path / "c.yaml"
    config.write_text("uds: /s\nssl-keyfile: k\nssl-certfile: c\n")
    sources = {"tokenizer": "acme/words", "hf_config_path": "acme/base"}
    listener = {"host": "127.0.0.1", "port": 9}
    cases = [
        (
            PresetSpec(model="/m/T-Q4_K_M.gguf", args=["--served-model-name=acme/T:Q4_K_M"], **sources),
            {"model_tag": "/m/T-Q4_K_M.gguf", "served_model_name": ["acme/T:Q4_K_M"], "revision": None}
            | sources,
        ),
        (PresetSpec(model="a/b", revision="v2", **sources), {"revision": "v2", "tokenizer_revision": "main"}),
        (
            PresetSpec(model="a/b", args=["--config", str(config)]),
            dict.fromkeys(("uds", "ssl_keyfile", "ssl_certfile")),
        ),
        *(
            (PresetSpec(model="a/b", args=[f"--max-model-len={n}"]), {"max_model_len": token_count(n)})
            for n in LENGTHS
        ),
        *(
            (PresetSpec(model="a/b", args=[f"{start}=1"]), {name[2:].replace("-", "_"): 1})
            for start, name in ABBREVIATED.items()
            if not name.endswith("-config")
        ),
    ]
    done = subprocess.run(
        [VLLM_BIN / "python", "-c", PARSE],
        input=json.dumps([engine_command(spec, 9)[2:] for spec, _ in cases]),
        env=os.environ | {"HF_HUB_OFFLINE": "1", "VLLM_NO_USAGE_STATS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    parsed, names = json.loads(done.stdout.splitlines()[-1])
    for found, (_, meant) in zip(parsed, cases, strict=True):
        assert {key: found[key] for key in meant | listener} == meant | listener
    assert all(names[short] == names[name] for short, name in ALIASES.items())
    for start, name in ABBREVIATED.items():
        assert [flag for flag in names if flag.startswith(start)] == [name]
