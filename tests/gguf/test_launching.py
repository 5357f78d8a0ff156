"""From a Preset to the engine's command line. The plugin is an empty module, and no engine starts."""

import sys
from pathlib import Path

import pytest

from gpuvet.engines.flags import Flags
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.order import Deadlines
from gpuvet_canary.clock import Clock
from gpuvet_canary.engines.launch import locate
from gpuvet_canary.engines.vllm import gguf, launch
from tests.fit.configs import llama, write_checkpoint
from tests.fit.hub_stand_in import COMMIT, Repository

BASE = {"config.json": llama(), "tokenizer.json": {}}
SHARDS = {"Q8_0/T-Q8_0-00001-of-00002.gguf": b"one", "Q8_0/T-Q8_0-00002-of-00002.gguf": b"two"}
WEIGHTS = {"T-1B-F16.gguf": b"model", "mmproj-F16.gguf": b"projector", **SHARDS}


@pytest.fixture
def command(hub, tmp_path):
    image = tmp_path / "image"
    write_checkpoint(image, None, {"vllm": f"#!{sys.executable}\n".encode(), "site/vllm_gguf_plugin.py": b""})
    (image / "vllm").chmod(0o755)
    hub.repositories = {"acme/T": Repository(WEIGHTS | BASE), "acme/base": Repository(BASE, commit="b" * 40)}

    def build(model, plugin=True, clock=None, **fields):
        spec = locate(PresetSpec(model=model, **fields))
        inherited = hub.env(tmp_path / "home") | {
            "PATH": str(image),
            "PYTHONPATH": str(image / "site") * plugin,
        }
        env = launch.engine_environment(spec, inherited)
        return launch.engine_command(gguf.prepare(spec, env, clock or Clock(Deadlines()), print), 9)

    return build


def failure(command, *args, **fields):
    with pytest.raises(Undecided) as caught:
        command(*args, **fields)
    return caught.value.cause, str(caught.value)


def downloads(hub):
    return {path.rpartition("/")[2] for path in hub.requests if path.endswith(".gguf")}


def test_pinned_commit_decides_the_weights_and_reaches_no_other_repository(command, hub):
    moved_on = Repository({"T-1B-F16.gguf": b"newer"}, commit="a" * 40, history={COMMIT: WEIGHTS})
    hub.repositories["acme/T"] = moved_on
    _, _, model, *flags = command(
        "acme/T:F16", revision=COMMIT, tokenizer="acme/base", hfConfigPath="acme/base"
    )
    assert Path(model).read_bytes() == b"model"
    assert downloads(hub) == {"T-1B-F16.gguf"}
    assert flags[:-2] == [
        "--served-model-name=acme/T:F16",
        "--tokenizer=acme/base",
        "--hf-config-path=acme/base",
    ]


def test_shards_in_a_subfolder_come_with_their_config_and_outlast_an_outage(command, hub):
    words = command("acme/T:Q8_0", revision=COMMIT)
    assert sorted(path.read_bytes() for path in Path(words[2]).parent.iterdir()) == [b"one", b"two"]
    assert words[2].endswith("00001-of-00002.gguf")
    folder = Path(Flags(words).value("--hf-config-path"))
    assert {path.name for path in folder.iterdir()} == {"Q8_0", *BASE}
    hub.fixed_reply = (503, {}, b"")
    assert command("acme/T:Q8_0", revision=COMMIT) == words


def test_folder_with_a_quant_needs_no_hub(command, hub, tmp_path):
    folder = write_checkpoint(tmp_path / "m", None, WEIGHTS | BASE)
    assert command(f"{folder}:F16")[2] == f"{folder}/T-1B-F16.gguf"
    assert not hub.requests


def test_other_models_are_left_alone(command, hub):
    assert command("acme/base", plugin=False)[2] == "acme/base"
    assert not hub.requests


def test_image_without_the_plugin_is_named_before_any_download(command, hub):
    cause, reason = failure(command, "acme/T:F16", plugin=False)
    assert (cause, downloads(hub)) == (Cause.ENGINE_MISSING, set())
    assert "has no vllm-gguf-plugin" in reason


def test_wrong_quant_is_named_whatever_the_image(command):
    assert failure(command, "acme/T:Q4_K_M", plugin=False) == (
        Cause.BAD_INPUT,
        "acme/T has no Q4_K_M; it has F16, Q8_0",
    )


def test_missing_tokenizer_is_named_before_any_download(command, hub):
    del hub.repositories["acme/T"].files["tokenizer.json"]
    assert "set `tokenizer`" in failure(command, "acme/T:F16")[1]
    assert not downloads(hub)


def test_gated_files_open_with_the_presets_token(command, hub):
    hub.repositories["acme/T"].gate_token = "hf_right"
    assert failure(command, "acme/T:F16", tokenizer="acme/base")[0] == Cause.ACCESS_DENIED
    assert command("acme/T:F16", tokenizer="acme/base", env=[{"name": "HF_TOKEN", "value": "hf_right"}])


def test_silent_hub_ends_at_the_download_deadline(command, hub):
    hub.responsive.clear()
    assert failure(command, "acme/T:F16", clock=Clock(Deadlines(download=0.2)))[0] == Cause.TIMEOUT
