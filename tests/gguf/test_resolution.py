import pytest
from huggingface_hub import constants, snapshot_download

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.fitting.fit import requirement
from gpuvet.hub import read_checkpoint
from gpuvet.objects.preset import PresetSpec
from tests.fit.configs import FP8, llama, write_checkpoint
from tests.fit.hub_stand_in import COMMIT, Repository

WEIGHTS = {
    "Tiny-Q4_K_M.gguf": 1,
    "Tiny-Q4_K_S.gguf": 2,
    "Tiny-UD-Q4_K_XL.gguf": 3,
    "Tiny-BF16.gguf": 4,
    "mmproj-F16.gguf": 5,
    "tiny.q5_0.gguf": 6,
    "Q8_0/Tiny-Q8_0-00001-of-00002.gguf": 10,
    "Q8_0/Tiny-Q8_0-00002-of-00002.gguf": 20,
    "Tiny-Q6_K-00001-of-00003.gguf": 7,
    "Tiny-Q6_K-00003-of-00003.gguf": 8,
}
BASE = {"config.json": llama(), "tokenizer.json": {}}


def read(model, **fields):
    return read_checkpoint(PresetSpec(model=model, **fields))


@pytest.fixture(params=["on the Hub", "in a folder"])
def place(request, hub, tmp_path):
    """Puts files somewhere, and returns its name."""

    def put(files):
        hub.repositories["acme/Tiny-GGUF"] = Repository(files)
        return (
            "acme/Tiny-GGUF"
            if request.param == "on the Hub"
            else write_checkpoint(tmp_path / "m", None, files)
        )

    return put


@pytest.mark.parametrize(
    ("wanted", "size"),
    [
        (":Q4_K_M", 1),
        (":UD-Q4_K_XL", 3),
        (":BF16", 4),
        (":Q5_0", 6),
        (":Q8_0", 30),
        ("/Tiny-Q4_K_S.gguf", 2),
        ("/Q8_0/Tiny-Q8_0-00002-of-00002.gguf", 30),
    ],
)
def test_exactly_the_wanted_files_are_counted(place, wanted, size):
    checkpoint = read(place(WEIGHTS) + wanted)
    assert (checkpoint.formats, checkpoint.weights_bytes) == (("gguf",), size)


@pytest.mark.parametrize(
    "wanted", [":Q4_K", ":Q4_K_XL", ":F16", ":q4_k_m", "/mmproj-F16.gguf", "/no.gguf", ""]
)
def test_wrong_quant_lists_those_that_exist(place, wanted):
    with pytest.raises(BadInput, match="BF16, Q4_K_M, Q4_K_S, Q5_0, Q6_K, Q8_0, UD-Q4_K_XL"):
        read(place(WEIGHTS | BASE) + wanted)


@pytest.mark.parametrize("wanted", [":Q6_K", "/Tiny-Q6_K-00001-of-00003.gguf"])
def test_missing_shard_is_named(place, wanted):
    with pytest.raises(BadInput, match=r"2 of the 3 shards .* lacks Tiny-Q6_K-00002-of-00003\.gguf"):
        read(place(WEIGHTS) + wanted)


def test_model_that_is_both_whole_and_split_counts_once(place):
    files = {"t-Q8_0.gguf": 9, "t-Q8_0-00001-of-00002.gguf": 4, "t-Q8_0-00002-of-00002.gguf": 6}
    assert read(place(files) + ":Q8_0").weights_bytes == 9


def test_two_models_in_one_quant_are_not_guessed_between(place):
    with pytest.raises(BadInput, match=r"a-Q8_0\.gguf, b-Q8_0\.gguf"):
        read(place({"a-Q8_0.gguf": 1, "b-Q8_0.gguf": 2}) + ":Q8_0")


@pytest.mark.parametrize(("quant", "required"), [("Q4_K_M", "7.5"), ("BF16", "8.0")])
def test_requirement_is_the_files_and_not_the_originals(place, quant, required):
    spec = PresetSpec(model=f"{place(WEIGHTS | {'config.json': FP8})}:{quant}")
    assert str(requirement(read_checkpoint(spec), spec).compute_capability) == required


@pytest.mark.parametrize(("files", "note"), [({}, "hfConfigPath"), ({"config.json": llama()}, "`tokenizer`")])
def test_what_vllm_would_miss_is_noted(place, files, note):
    assert [note in text for text in read(place(WEIGHTS | files) + ":Q4_K_M").notes] == [True]


def test_file_that_the_plugin_would_take_instead_is_noted(place):
    [note] = read(place(BASE | {"Tiny-1B-F16.gguf": 1, "mmproj-F16.gguf": 2}) + ":F16").notes
    assert "mmproj-F16.gguf instead of Tiny-1B-F16.gguf" in note


@pytest.mark.parametrize(
    "fields", [{"tokenizer": "acme/base"}, {"hfConfigPath": "acme/base"}, {"args": ["--tokenizer=acme/base"]}]
)
def test_config_from_another_repository_sizes_the_cache(hub, place, fields):
    hub.repositories["acme/base"] = Repository(BASE, commit="b" * 40)
    checkpoint = read(place(WEIGHTS) + ":Q4_K_M", revision=COMMIT, **fields)
    assert (checkpoint.kv_cache.context, checkpoint.notes) == (131072, ())


def test_revision_flag_that_the_other_repository_lacks_is_explained(hub):
    hub.repositories = {"acme/t": Repository(WEIGHTS, revisions=("v2",)), "acme/base": Repository(BASE)}
    with pytest.raises(BadInput, match="applies --revision to acme/base too"):
        read("acme/t:Q4_K_M", tokenizer="acme/base", args=["--revision=v2"])


def test_offline_a_quant_that_is_not_cached_cannot_tell(hub, monkeypatch):
    hub.repositories["acme/t"] = Repository(WEIGHTS)
    snapshot_download("acme/t", allow_patterns="Q8_0/*", endpoint=hub.url)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert read("acme/t:Q8_0").weights_bytes == 30
    with pytest.raises(CouldNotTell, match="HF_HUB_OFFLINE"):
        read("acme/t:Q4_K_M")
