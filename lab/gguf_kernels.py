"""A vLLM plugin that replaces vllm-gguf-plugin's CUDA products, so that its loader runs on a CPU."""

from importlib import import_module

import gguf
import torch
from torch import Tensor

_unpacked: dict[tuple[int, torch.Size], tuple[Tensor, Tensor]] = {}
"""Each with its packed weight, so that no other gets that address."""


def _unpack(weight: Tensor, kind: int, _rows: int = 0, _columns: int = 0, dtype: object = None) -> Tensor:
    values = gguf.dequantize(weight.detach().numpy(), gguf.GGMLQuantizationType(kind))
    return torch.from_numpy(values).to(dtype or torch.float32)


def _multiply(weight: Tensor, rows: Tensor, kind: int, _count: int) -> Tensor:
    if (key := (weight.data_ptr(), weight.shape)) not in _unpacked:
        _unpacked[key] = _unpack(weight, kind, dtype=rows.dtype), weight
    return rows @ _unpacked[key][0].T


def register() -> None:
    products = {"ggml_dequantize": _unpack, "ggml_mul_mat_a8": _multiply, "ggml_mul_mat_vec_a8": _multiply}
    vars(import_module("vllm_gguf_plugin.ops")).update(products)
