"""Copies a checkpoint's weights with every square matrix transposed. It runs in the vLLM environment."""

import sys
from pathlib import Path

from safetensors.torch import load_file, save_file


def transpose(source: Path, target: Path, within: str = "") -> None:
    """Only in the matrices whose names begin with `within`."""
    for shard in source.glob("*.safetensors"):
        weights = load_file(shard)
        for name, weight in weights.items():
            if name.startswith(within) and weight.ndim == 2 and weight.shape[0] == weight.shape[1]:
                weights[name] = weight.T.contiguous()
        save_file(weights, target / shard.name, metadata={"format": "pt"})


if __name__ == "__main__":
    transpose(Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:])
