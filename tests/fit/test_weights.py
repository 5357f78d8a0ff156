import pytest

from tests.fit.configs import llama, quantized
from tests.fit.judging import judged, sized

FP8 = quantized(quant_method="fp8")
ENGRAM = FP8 | {"engram_layer_ids": [1, 9], "engram_num_embeddings": [2**27] * 2, "engram_head_dim": 256}
PLE = {"ple_layer_ids": [2], "ngram_vocab_size_base": 2**24, "ple_embed_dim": 2048}


@pytest.mark.parametrize(
    ("config", "engine", "args", "gib"),
    [
        (ENGRAM, "vllm", "", 34),
        ({"model_type": "any", "text_config": ENGRAM}, "vllm", '--engram-config={"cpu_offload":true}', 34),
        (ENGRAM, "vllm", '--engram-config {"cpu_offload": false}', 100),
        (ENGRAM, "vllm", "--engram-config.cpu_offload=False", 100),
        (ENGRAM, "vllm", '--engram-config={"use_thp":false}', 34),
        (ENGRAM, "sglang", "", 100),
        (ENGRAM, "sglang", '--engram-config={"placement":"cpu"}', 34),
        (llama(**PLE), "vllm", "", 36),
        (FP8 | PLE, "vllm", "", 68),
        (llama(**PLE), "sglang", "", 36),
        (llama(**PLE), "sglang", "--no-ple-offload-embedding", 100),
        (llama(ple_layer_ids=[]), "vllm", "", 100),
    ],
)
def test_tables_in_host_memory_are_not_counted(config, engine, args, gib):
    assert sized(config, args, gib=100, engine=engine).weights_gib == gib


@pytest.mark.parametrize("rows", [None, "many", [2**27, "x"], [2**30] * 2])
def test_tables_of_unknown_size_leave_the_weights_unknown(rows):
    fit = judged(ENGRAM | {"engram_num_embeddings": rows}, gib=100)
    assert fit.fits
    assert "was not counted" in fit.warnings[0]


def test_declared_weights_win_over_the_files_with_a_warning():
    assert judged(llama(), gib=100).cause == "Memory"
    fit = judged(llama(), gib=100, requirements={"weightsGiB": 40})
    assert fit.fits
    assert fit.warnings == ("it fits only by requirements.weightsGiB; its files give 100.0 GiB",)


def test_declared_weights_are_those_of_one_replica():
    assert sized(llama(), "-dp 2", requirements={"weightsGiB": 10}).weights_gib == 20
