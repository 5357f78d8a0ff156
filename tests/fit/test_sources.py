import pytest

from gpuvet.base.errors import BadInput
from gpuvet.models.sources import HubSource, LocalSource, OciSource, PvcSource, parse_source


@pytest.mark.parametrize(
    ("model", "source"),
    [
        ("acme/Tiny-1.5B", HubSource("acme/Tiny-1.5B")),
        ("gpt2", HubSource("gpt2")),
        ("acme/tiny-GGUF:Q4_K_m", HubSource("acme/tiny-GGUF", quant="Q4_K_m")),
        ("hf://acme/tiny/", HubSource("acme/tiny")),
        ("hf://acme/tiny:refs/pr/1", HubSource("acme/tiny", revision="refs/pr/1")),
        ("/models/a:b", LocalSource("/models/a:b")),
        ("./tiny", LocalSource("./tiny")),
        ("~/tiny", LocalSource("~/tiny")),
        ("pvc://models/acme/tiny/", PvcSource("models", "acme/tiny")),
        ("pvc://models", PvcSource("models", "")),
        ("oci://registry.example:5000/tiny:1", OciSource("registry.example:5000/tiny:1")),
    ],
)
def test_each_form_names_its_source(model, source):
    assert parse_source(model) == source


@pytest.mark.parametrize(
    "model",
    ["", "a/b/c", "a b", "acme/", "acme/tiny:", "a/b?x=1", "hf://", "pvc://", "pvc://a/../b", "oci://"],
)
def test_malformed_model_is_bad_input(model):
    with pytest.raises(BadInput):
        parse_source(model)


def test_other_scheme_is_named_without_its_credentials():
    with pytest.raises(BadInput, match="s3://") as error:
        parse_source("s3://key:secret@bucket/tiny")
    assert "secret" not in str(error.value)
