"""Decodes on a device, scores the same tokens again by prefill, and prints both as JSON.

    python -m lab.torch_engine.noise DEVICE bf16|fp8 [CHECKPOINT]

With no checkpoint the weights are random, in SmolLM2-135M's shape, so that nothing is downloaded.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from lab.torch_engine.arithmetic import Arithmetic, Linear
from lab.torch_engine.batch import Span
from lab.torch_engine.network import Network
from lab.torch_engine.recipe import Recipe
from lab.torch_engine.weights import Weights

_FP8_MAX = 448.0
_WIDTH, _INNER, _KV_WIDTH, _VOCABULARY = 576, 1536, 192, 49152
_PROMPT_TOKENS = 40


class OnDevice(Arithmetic):
    """The device's own products, with no simulated rounding."""

    def __init__(self, recipe: Recipe, *, fp8: bool) -> None:
        super().__init__(recipe)
        self.dtype, self._fp8 = torch.bfloat16, fp8

    def stored(self, values: Tensor) -> Tensor:
        return values.to(torch.get_default_device(), self.dtype)

    def linear(self, weight: Tensor, bias: Tensor | None = None, *, quantized: bool = True) -> Linear:
        weight, bias = self.stored(weight), None if bias is None else self.stored(bias)
        if not (self._fp8 and quantized):
            return lambda rows: torch.nn.functional.linear(rows, weight, bias)
        right, right_scale = _as_fp8(weight)

        def product(rows: Tensor) -> Tensor:
            left, left_scale = _as_fp8(rows)
            return torch._scaled_mm(left, right.T, left_scale, right_scale.T, bias, out_dtype=self.dtype)

        return product


def _as_fp8(rows: Tensor) -> tuple[Tensor, Tensor]:
    """With a scale for each row, as FP8-dynamic checkpoints are served."""
    scale = rows.float().abs().amax(-1, keepdim=True).clamp(min=1e-12) / _FP8_MAX
    return (rows.float() / scale).to(torch.float8_e4m3fn), scale


def random_weights(layers: int = 30) -> Weights:
    generator = torch.Generator("cpu").manual_seed(0)

    def matrix(rows: int, columns: int, gain: float = 1.0) -> Tensor:
        return torch.randn(rows, columns, generator=generator, device="cpu") * gain * columns**-0.5

    shapes = {
        "self_attn.q": (_WIDTH, _WIDTH),
        "self_attn.k": (_KV_WIDTH, _WIDTH),
        "self_attn.v": (_KV_WIDTH, _WIDTH),
        "self_attn.o": (_WIDTH, _WIDTH),
        "mlp.gate": (_INNER, _WIDTH),
        "mlp.up": (_INNER, _WIDTH),
        "mlp.down": (_WIDTH, _INNER),
    }
    tensors = {
        "model.embed_tokens.weight": matrix(_VOCABULARY, _WIDTH, _WIDTH**0.5),
        # Logits spread by 3, about as a trained model's do.
        "lm_head.weight": matrix(_VOCABULARY, _WIDTH, 3),
        "model.norm.weight": torch.ones(_WIDTH),
    }
    for prefix in (f"model.layers.{layer}" for layer in range(layers)):
        tensors |= {f"{prefix}.{name}_proj.weight": matrix(*shape) for name, shape in shapes.items()}
        for name in ("input", "post_attention"):
            tensors[f"{prefix}.{name}_layernorm.weight"] = torch.ones(_WIDTH)
    config = {
        "model_type": "llama",
        "hidden_size": _WIDTH,
        "num_hidden_layers": layers,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "max_position_embeddings": 8192,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100_000,
    }
    return Weights(Path(), config, tensors)


def both_scores(network: Network, batch: int, steps: int) -> dict[str, list[list[float]]]:
    texts = [[100 + 37 * row + 11 * at for at in range(_PROMPT_TOKENS)] for row in range(batch)]
    spans = [Span(list(text), 0, network.new_cache(_PROMPT_TOKENS + steps)) for text in texts]
    decoded: list[list[float]] = [[] for _ in texts]
    for _ in range(steps):
        best = network.logprobs(torch.stack([hidden[-1] for hidden in network.forward(spans)])).max(-1)
        for row, (logprob, token) in enumerate(zip(best.values.tolist(), best.indices.tolist(), strict=True)):
            decoded[row].append(logprob)
            texts[row].append(token)
            spans[row] = Span([token], spans[row].end, spans[row].cache, decoding=True)
    return {"decoded": decoded, "rescored": [_rescored(network, text) for text in texts]}


def _rescored(network: Network, text: Sequence[int]) -> list[float]:
    (hidden,) = network.forward([Span(text, 0, network.new_cache(len(text)))])
    logprobs = network.logprobs(hidden[_PROMPT_TOKENS - 1 : -1])
    return list(logprobs.gather(1, torch.tensor(text[_PROMPT_TOKENS:])[:, None])[:, 0].tolist())


def main(device: str, precision: str, checkpoint: str = "") -> None:
    torch.set_default_device(device)
    weights = Weights.load(Path(checkpoint)) if checkpoint else random_weights()
    on_device = weights.changed(list(weights.tensors), lambda tensor: tensor.to(device))
    recipe = Recipe(checkpoint)
    network = Network(on_device, recipe, OnDevice(recipe, fp8=precision == "fp8"))
    with torch.inference_mode():
        print(json.dumps({"alone": both_scores(network, 1, 128), "batch": both_scores(network, 8, 32)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
