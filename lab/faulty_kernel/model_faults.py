"""Faults that make another model of the checkpoint, for prefill and decode alike."""

import random
from functools import partial
from typing import Any

import torch
from torch import Tensor
from vllm import _custom_ops as kernels

from lab.faulty_kernel.switch import Site
from lab.torch_engine.weight_faults import WEIGHT_FAULTS


def mlp_flipped(site: Site) -> None:
    for layer in site.layers:
        site.wrap(layer.mlp, "forward", lambda sound, hidden: sound(hidden).flip(-1))


def one_layer(site: Site, kind: str, seed: int) -> None:
    chance = random.Random(f"{seed} {kind}")
    layer = chance.choice(site.layers)
    products = [layer.self_attn.qkv_proj, layer.mlp.gate_up_proj, layer.self_attn.o_proj, layer.mlp.down_proj]
    for product in {"shard-lost": products[2:], "scale-doubled": [chance.choice(products)]}.get(
        kind, products
    ):
        # vLLM keeps only a packed copy of the weights.
        weights = product(torch.eye(product.input_size, dtype=product.params_dtype))[0].T.contiguous()
        parts = weights.split(product.output_partition_sizes)
        faulty = torch.cat([WEIGHT_FAULTS[kind](part, chance) for part in parts])
        site.set(product, "forward", partial(_product, faulty))


def window(site: Site, tokens: int) -> None:
    site.force(kernels, "cpu_attn_get_scheduler_metadata", sliding_window_size=tokens)
    site.force(kernels, "cpu_attention_with_kv_cache", sliding_window=tokens)


def attention_scale(site: Site, factor: float) -> None:
    site.force(kernels, "cpu_attention_with_kv_cache", scale=site.layers[0].self_attn.scaling * factor)


def rope(site: Site, base_factor: float = 1, slow_factor: float = 1) -> None:
    """`slow_factor` divides the slower half of the frequencies, as scaling for a longer context does."""
    # The layers share one table.
    rotary = site.layers[0].self_attn.rotary_emb
    table = rotary.cos_sin_cache
    frequencies = rotary._compute_inv_freq(rotary.base * base_factor)
    frequencies[len(frequencies) // 2 :] /= slow_factor
    angles = torch.outer(torch.arange(len(table)).float(), frequencies)
    site.changes.callback(table.copy_, table.clone())
    table.copy_(torch.cat([angles.cos(), angles.sin()], -1))


def lora_scaled(site: Site, factor: float) -> None:
    def shrink(sound: Any, out: Any, hidden: Tensor, weights: Any, scale: float, **rest: Any) -> Any:
        return sound(out, hidden, weights, scale * factor, **rest)

    site.wrap(site.layers[0].mlp.down_proj.punica_wrapper, "add_shrink", shrink)


def _product(weights: Tensor, hidden: Tensor) -> tuple[Tensor, None]:
    return torch.nn.functional.linear(hidden, weights), None
