import pytest

from gpuvet.engines.redact import Redactor


@pytest.mark.parametrize(
    ("env", "args", "text"),
    [
        ({"HF_TOKEN": "opensesame\n"}, [], "rejected opensesame"),
        ({"AWS_SECRET_ACCESS_KEY": "open/sesame"}, [], "GET /open%2Fsesame"),
        ({"TLS_KEY": "first line\nopensesame"}, [], "opensesame"),
        ({"HTTPS_PROXY": "http://me:opensesame@proxy"}, [], "bad password opensesame"),
        ({}, ["--api_key", "first-key", "opensesame"], "keys: first-key opensesame"),
        ({}, ["--hf-token=sesame"], "token sesame"),
        ({}, ["--extra", '{"s3_secret": "opensesame"}'], "using opensesame"),
        ({}, [], "fetching https://me:opensesame@host/path"),
        ({}, [], "fetching https://host/path?X-Amz-Signature=opensesame&a=b"),
        ({}, [], "Authorization: Bearer opensesame"),
        ({}, [], "non-default args: {'api_key': ['opensesame']}"),
        ({}, [], "hf_opensesameopensesameopensesame"),
        ({}, [], "token \x1b[1mhf_opensesameopensesameopensesame\x1b[0m"),
        ({}, [], "Bearer \x1b[31mopensesame"),
        ({}, ["--hf-token=sesame"], "token \x1b[1;32msesame"),
    ],
)
def test_a_secret_is_masked(env, args, text):
    assert "sesame" not in Redactor(env, args).redact(text)


def test_what_only_sounds_like_a_secret_is_kept():
    env = {"TOKENIZERS_PARALLELISM": "disabled", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "true", "MY_KEY": "ari"}
    args = ["--max-num-batched-tokens", "8192", "--tokenizer", "org/name"]
    text = "Paris: 8192 tokens of org/name, disabled is true, see https://host/a@b"
    assert Redactor(env, args).redact(text) == text


@pytest.mark.parametrize(
    "args", [["--api-key sesame123"], ["sh", "-c", "vllm serve m --api-key 'sesame123'"]]
)
def test_a_secret_that_shares_an_argument_with_its_flag_is_masked(args):
    assert "sesame" not in Redactor({}, args).redact(f"starting {' '.join(args)}")
