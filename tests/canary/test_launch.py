import pytest

from gpuvet.base.errors import BadInput
from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.engines.launch import effective_args, locate
from gpuvet_canary.engines.vllm.launch import engine_command, engine_environment

LISTENER = ["--host=127.0.0.1", "--port=9"]
COMMIT = "790f0576d2d7"


def command(model="a/b", **spec):
    return engine_command(locate(PresetSpec(model=model, **spec)), 9)


def test_the_presets_flags_are_passed_as_they_are():
    args = ["-tp", "2", "--max_model_len=8", "--chat-template", "{{ a }}; $(b) `c`"]
    assert command(args=args) == ["vllm", "serve", "a/b", *args, *LISTENER]


def test_the_engine_listens_on_plain_loopback_whatever_the_preset_says():
    args = ["--host", "0.0.0.0", "--port=80", "--uds", "/s", "--ssl_keyfile", "k", "--enforce-eager"]
    assert command(args=args) == ["vllm", "serve", "a/b", "--enforce-eager", *LISTENER]


def test_the_api_server_module_takes_the_model_as_a_flag():
    module = ["python3", "-m", "vllm.entrypoints.openai.api_server"]
    assert command(command=module, args=["--model", "a/b"]) == [*module, "--model", "a/b", *LISTENER]


def test_an_hf_url_becomes_an_id_and_a_revision():
    assert command("hf://a/b:v2")[2:4] == ["a/b", "--revision=v2"]


def test_a_pinned_commit_is_not_looked_for_in_another_repository():
    assert command(revision=COMMIT, tokenizer="c/d")[3:-2] == [
        f"--revision={COMMIT}",
        "--tokenizer-revision=main",
        "--tokenizer=c/d",
    ]
    assert command("a/b:Q4_K_M", revision=COMMIT, hf_config_path="c/d")[2:-2] == [
        "a/b:Q4_K_M",
        "--hf-config-path=c/d",
    ]


@pytest.mark.parametrize("model", ["pvc://claim/folder", "oci://registry/name:tag"])
def test_a_volume_needs_a_job(model):
    with pytest.raises(BadInput, match="only a canary Job can mount"):
        command(model)


def test_a_config_file_gives_its_api_key_and_not_its_listener(tmp_path):
    (tmp_path / "c.yaml").write_text("api-key: from-the-file\nuds: /s\n")
    args = ["--config", str(tmp_path / "c.yaml")]
    assert effective_args(PresetSpec(model="a/b", args=args))[:2] == ["--api-key", "from-the-file"]
    assert "--uds=" in command(args=args)


def test_literal_variables_apply_and_telemetry_is_off_unless_asked_for():
    env = [{"name": "A", "value": "1"}, {"name": "B", "valueFrom": {"secretKeyRef": {}}}]
    found = engine_environment(PresetSpec(model="a/b", env=env), {"A": "0", "B": "kept", "DO_NOT_TRACK": "0"})
    assert (found["A"], found["B"]) == ("1", "kept")
    assert (found["VLLM_NO_USAGE_STATS"], found["DO_NOT_TRACK"]) == ("1", "0")


@pytest.mark.parametrize(("backend", "address"), [("mp", "127.0.0.1"), ("ray", None)])
def test_ray_is_not_held_to_loopback(backend, address):
    spec = PresetSpec(model="a/b", args=["--distributed_executor_backend", backend])
    assert engine_environment(spec, {"VLLM_HOST_IP": "127.0.0.1"}).get("VLLM_HOST_IP") == address


@pytest.mark.parametrize("is_on", [True, False])
def test_compatibility_mode_reaches_programs_that_do_not_import_vllm(tmp_path, is_on):
    env = {"VLLM_ENABLE_CUDA_COMPATIBILITY": str(is_on), "VLLM_CUDA_COMPATIBILITY_PATH": str(tmp_path)}
    found = engine_environment(PresetSpec(model="a/b"), env | {"LD_LIBRARY_PATH": "/lib"})
    assert found["LD_LIBRARY_PATH"] == (f"{tmp_path}:/lib" if is_on else "/lib")
