import json

import pytest
from huggingface_hub import constants

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.hub import read_checkpoint, repository
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec
from tests.fit.configs import FP8, write_checkpoint
from tests.fit.hub_stand_in import COMMIT, COMMITTED_AT, Repository, serve_hub

FILES = {"config.json": FP8, "model.safetensors": 1000, "original/model.safetensors": 9000}


def read(model="acme/tiny", token=None, **fields):
    return read_checkpoint(PresetSpec(model=model, **fields), token)


def test_checkpoint_is_read_at_one_commit_without_its_weights(hub):
    hub.repositories["acme/tiny"] = Repository(FILES)
    assert read() == Checkpoint(
        commit=COMMIT,
        committed_at=COMMITTED_AT,
        model_type="llama",
        dtype="bfloat16",
        formats=("fp8",),
        weights_bytes=1000,
        quant_method="compressed_tensors",
    )
    assert hub.requests == ["/api/models/acme/tiny/revision/main", f"/acme/tiny/resolve/{COMMIT}/config.json"]


def test_hub_without_sizes_leaves_the_size_unknown(hub):
    hub.repositories["acme/tiny"], hub.gives_sizes = Repository(FILES), False
    assert read().weights_bytes is None


@pytest.mark.parametrize(
    "fields",
    [
        {"revision": "pr/1"},
        {"args": ["--revision", "pr/1"]},
        {"model": "hf://acme/tiny:pr/1"},
        {"revision": "pr/1", "args": ["--revision=main"]},
    ],
)
def test_revision_is_honoured(hub, fields):
    hub.repositories["acme/tiny"] = Repository(FILES, revisions=("pr/1",))
    assert read(**fields).commit == COMMIT


def test_config_can_come_from_another_repository(hub):
    hub.repositories = {"acme/tiny": Repository({"model.safetensors": 5}), "acme/base": Repository(FILES)}
    checkpoint = read(hf_config_path="acme/base")
    assert (checkpoint.formats, checkpoint.weights_bytes) == (("fp8",), 5)


def test_pinned_commit_is_not_looked_for_in_the_configs_repository(hub):
    base = Repository(FILES, commit="b" * 40)
    hub.repositories = {"acme/tiny": Repository({"model.safetensors": 5}), "acme/base": base}
    assert read(hf_config_path="acme/base", revision=COMMIT).commit == COMMIT


@pytest.mark.parametrize("date", [None, "yesterday", 5, "0001-01-01T00:00:00+14:00"])
def test_commit_with_no_usable_date_has_none(hub, date):
    listing = {"lastModified": date, "siblings": [{"rfilename": "t-Q8_0.gguf"}]}
    hub.fixed_reply = (200, {}, json.dumps(listing).encode())
    assert read("acme/tiny:Q8_0").committed_at is None


def test_token_may_be_written_in_the_preset(hub, monkeypatch):
    hub.repositories["acme/tiny"] = Repository(FILES, gate_token="hf_right")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    assert read(env=[{"name": "HF_TOKEN", "value": "hf_right"}]).formats == ("fp8",)


def test_token_from_a_secret_needs_no_disk(hub):
    hub.repositories["acme/tiny"] = Repository(FILES, gate_token="hf_right")
    spec = PresetSpec(model="acme/tiny", env=[{"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": {}}}])
    assert read_checkpoint(spec, "hf_right", disk=False).formats == ("fp8",)


@pytest.mark.parametrize("model", ["pvc://claim/tiny", "pvc://claim/tiny:Q8_0", "oci://registry.example/t:1"])
def test_volume_is_never_looked_for_on_the_hub(hub, model):
    with pytest.raises(CouldNotTell):
        read(model, tokenizer="acme/base", hf_config_path="acme/base")
    assert not hub.requests


@pytest.mark.parametrize(
    ("fields", "named"),
    [({"model": "acme/absent"}, "acme/absent"), ({"revision": "v9"}, "v9"), ({}, "config.json")],
)
def test_what_is_missing_or_broken_is_named(hub, fields, named):
    hub.repositories["acme/tiny"] = Repository({"config.json": b"{"})
    with pytest.raises(BadInput, match=named):
        read(**fields)


def test_gated_repository_opens_with_its_token(hub):
    hub.repositories["acme/tiny"] = Repository(FILES, gate_token="hf_right")
    with pytest.raises(CouldNotTell, match=r"gated.*HF_TOKEN"):
        read(token="hf_wrong")
    assert read(token="hf_right\n").formats == ("fp8",)


def test_token_defaults_to_the_environment(hub, monkeypatch):
    hub.repositories["acme/tiny"] = Repository(FILES, gate_token="hf_right")
    monkeypatch.setenv("HF_TOKEN", "hf_right")
    assert read().formats == ("fp8",)


@pytest.mark.parametrize(
    ("status", "message"),
    [(429, ""), (503, "hf_secret"), (403, "hf_secret"), (401, "Invalid credentials: hf_secret"), (200, "")],
)
def test_unhelpful_hub_cannot_tell_and_keeps_the_token(hub, status, message):
    hub.fixed_reply = (status, {"X-Error-Message": message}, b"<html>hf_secret</html>")
    with pytest.raises(CouldNotTell) as error:
        read(token="hf_secret")
    assert "hf_secret" not in str(error.value)


def test_malformed_token_reaches_no_message(hub):
    with pytest.raises((CouldNotTell, BadInput)) as error:
        read(token="hf_secret\x00\u2603")
    assert "hf_secret" not in str(error.value)


@pytest.mark.parametrize("limit", ["repository.REQUEST_TIMEOUT", "DEADLINE"])
def test_silent_hub_is_given_up_on(hub, monkeypatch, limit):
    monkeypatch.setattr(f"gpuvet.hub.{limit}", 0.2)
    hub.responsive.clear()
    with pytest.raises(CouldNotTell):
        read()


def test_offline_mode_reads_only_the_cache(hub, monkeypatch, tmp_path):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(CouldNotTell, match="HF_HUB_OFFLINE"):
        read()
    cached = tmp_path / "cache" / "models--acme--tiny"
    write_checkpoint(cached / "snapshots" / COMMIT, FP8)
    write_checkpoint(cached / "refs", None, {"main": COMMIT.encode()})
    assert read() == Checkpoint(
        commit=COMMIT,
        model_type="llama",
        dtype="bfloat16",
        formats=("fp8",),
        quant_method="compressed_tensors",
    )
    assert not hub.requests


def test_the_token_reaches_the_hub_through_a_proxy_whatever_netrc_holds(hub, monkeypatch, tmp_path):
    hub.repositories["org/gated"] = Repository({"config.json": {"a": 1}}, gate_token="hf_right")
    (tmp_path / "netrc").write_text("default login me password other\n")
    for name, value in {"http_proxy": hub.url, "no_proxy": "", "NO_PROXY": ""}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with serve_hub() as empty:
        files = repository.Repository(empty.url, "org/gated", "main", "hf_right").files()
        assert files.read("config.json") == {"a": 1}
    assert not empty.requests
