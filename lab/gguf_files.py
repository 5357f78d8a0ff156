"""Writes a Llama checkpoint as llama.cpp would, in Q8_0. It runs in the vLLM environment."""

import json
import sys
from pathlib import Path

import gguf
from torch import Tensor

from lab.torch_engine.weights import Weights


def write(weights: Weights, target: Path) -> None:
    config, writer = weights.config, gguf.GGUFWriter(target, "llama")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(weights.layers)
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, weights)
    names, kind = (
        gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, weights.layers),
        gguf.GGMLQuantizationType.Q8_0,
    )
    for name, tensor in weights.tensors.items():
        count = heads.get(name.split(".")[-2])
        values = (_in_pairs(tensor, count) if count else tensor).float().numpy()
        stored = names.get_name(name, try_suffixes=(".weight",))
        if values.ndim == 1:
            writer.add_tensor(stored, values)
        else:
            writer.add_tensor(stored, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _in_pairs(rows: Tensor, heads: int) -> Tensor:
    """Each row of a head's first half goes beside the one that it is rotated with."""
    return rows.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def _add_tokenizer(writer: gguf.GGUFWriter, weights: Weights) -> None:
    tokenizer = json.loads((weights.folder / "tokenizer.json").read_text())
    vocabulary, special = tokenizer["model"]["vocab"], {t["content"] for t in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    gguf.SpecialVocab(weights.folder, load_merges=True).add_to_gguf(writer)


if __name__ == "__main__":
    write(Weights.load(Path(sys.argv[1])), Path(sys.argv[2], "model-Q8_0.gguf"))
