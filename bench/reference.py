"""Peak memory of computing a reference for a checkpoint with the width of Llama 3.1 70B.

The weights are random, and there are fewer layers than its 80, which are read one after another.
"""

import argparse
import json
import math
import os
import random
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.cpu_reading import read_scores
from lab.checkpoints import healthy_checkpoint
from lab.tools import TOOLS_BIN

TARGET_MIB = 2048
_WIDTH, _INNER, _KEYS, _VOCABULARY = 8192, 28672, 1024, 128256
_CONFIG = {
    "model_type": "llama",
    "dtype": "bfloat16",
    "hidden_size": _WIDTH,
    "intermediate_size": _INNER,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "vocab_size": _VOCABULARY,
    "max_position_embeddings": 131072,
    "tie_word_embeddings": False,
}
_LAYER = {
    **dict.fromkeys(("input_layernorm", "post_attention_layernorm"), (_WIDTH,)),
    **dict.fromkeys(("self_attn.q_proj", "self_attn.o_proj"), (_WIDTH, _WIDTH)),
    **dict.fromkeys(("self_attn.k_proj", "self_attn.v_proj"), (_KEYS, _WIDTH)),
    **dict.fromkeys(("mlp.gate_proj", "mlp.up_proj"), (_INNER, _WIDTH)),
    "mlp.down_proj": (_WIDTH, _INNER),
}


def write_checkpoint(folder: Path, layers: int) -> int:
    """Returns the size of its weights. The tokenizer is the lab's."""
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(healthy_checkpoint() / name, folder / name)
    (folder / "config.json").write_text(json.dumps(_CONFIG | {"num_hidden_layers": layers}))
    shapes = {f"model.layers.{n}.{name}": shape for n in range(layers) for name, shape in _LAYER.items()}
    shapes |= dict.fromkeys(("model.embed_tokens", "lm_head"), (_VOCABULARY, _WIDTH))
    shapes["model.norm"] = (_WIDTH,)
    entries, size = {}, 0
    for name, shape in shapes.items():
        start, size = size, size + 2 * math.prod(shape)
        entries[f"{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, size]}
    header, chance = json.dumps(entries).encode(), random.Random(0)
    # In bfloat16, a high byte of 0x3C or 0xBC gives about 0.02 of either sign.
    block = bytes(
        byte for _ in range(2**19 + 1) for byte in (chance.randrange(256), chance.choice(b"\x3c\xbc"))
    )
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for start in range(0, size, len(block)):
            file.write(block[: size - start])
    return size


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=2, help="each takes 1.6 GiB of the temp folder")
    layers = parser.parse_args().layers
    os.environ["PATH"] = f"{TOOLS_BIN}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(prefix="bench-reference-") as folder:
        size, started = write_checkpoint(Path(folder), layers), time.monotonic()
        _, scores = read_scores(
            "the 70B shape",
            PresetSpec.model_validate({"model": folder}),
            lambda line: print(line, file=sys.stderr, flush=True),
            dtype="float32",
            recall=True,
        )
    if not (scores.get("inChat") and scores.get("copies")):
        sys.exit("a reading was left out, so the peak would be too low")
    own, child = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    peak = round((own.ru_maxrss + child.ru_maxrss) / 2**10)
    figures = {
        "layers": layers,
        "weights_mib": round(size / 2**20),
        "peak_mib": peak,
        "target_mib": TARGET_MIB,
        "recall_distance": max(distance for distance, _ in scores["copies"]),
        "seconds": round(time.monotonic() - started),
        "cpu_seconds": round(child.ru_utime + child.ru_stime),
    }
    print(json.dumps(figures))
    sys.exit(peak > TARGET_MIB)


if __name__ == "__main__":
    main()
