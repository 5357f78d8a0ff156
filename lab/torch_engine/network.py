"""One forward pass over the tokens of several requests, as vLLM does it: joined, except in attention."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lab.torch_engine.architectures import architecture
from lab.torch_engine.arithmetic import Arithmetic
from lab.torch_engine.batch import Hooks, Span
from lab.torch_engine.conditional_faults import CONDITIONAL_FAULTS
from lab.torch_engine.recipe import Recipe
from lab.torch_engine.weight_faults import WEIGHT_FAULTS, with_fault
from lab.torch_engine.weights import Weights


class Network:
    def __init__(self, weights: Weights, recipe: Recipe, arithmetic: Arithmetic | None = None) -> None:
        self._arithmetic = arithmetic or Arithmetic(recipe)
        self._parts = architecture(with_fault(weights, recipe), self._arithmetic)
        self.context = self._parts.context
        self.hooks = Hooks()
        if recipe.fault and recipe.fault not in WEIGHT_FAULTS:
            self.hooks = CONDITIONAL_FAULTS[recipe.fault](recipe, self.context)

    def new_cache(self, tokens: int) -> Tensor:
        shape = (len(self._parts.layers), 2, self._parts.kv_heads, tokens, self._parts.head_size)
        return torch.empty(shape, dtype=self._arithmetic.dtype)

    def forward(self, step: Sequence[Span]) -> Sequence[Tensor]:
        """The last hidden state of each span."""
        parts, lengths = self._parts, [len(span.tokens) for span in step]
        positions = torch.cat([self.hooks.positions(s, torch.arange(s.start, s.end)) for s in step])
        hidden = parts.embed(torch.tensor([token for span in step for token in span.tokens]), positions)
        rotation = self._rotation(positions)
        for index, layer in enumerate(parts.layers):
            heads = layer.qkv(hidden).unflatten(1, (-1, parts.head_size))
            if rotation:
                turned = heads[:, : -parts.kv_heads]
                turned.copy_(turned * rotation[0] + turned.roll(parts.head_size // 2, -1) * rotation[1])
            queries = heads[:, : parts.heads].transpose(0, 1).split(lengths, dim=1)
            entries = self._arithmetic.cached(heads[:, parts.heads :]).unflatten(1, (2, -1))
            own = zip(step, queries, entries.permute(1, 2, 0, 3).split(lengths, dim=2), strict=True)
            attended = torch.cat([self._attend(step, index, *request) for request in own])
            hidden = self._arithmetic.stored(hidden + layer.out(attended))
            hidden = self._arithmetic.stored(hidden + self.hooks.update(step, index, layer.mlp(hidden)))
        return list(hidden.split(lengths))

    def logprobs(self, hidden: Tensor) -> Tensor:
        return self._parts.logits(hidden).log_softmax(-1, dtype=torch.float32)

    def _rotation(self, positions: Tensor) -> tuple[Tensor, Tensor] | None:
        if self._parts.rope_theta is None:
            return None
        size = self._parts.head_size
        angles = positions[:, None, None] * self._parts.rope_theta ** (-torch.arange(0, size, 2) / size)
        cos, sin = self._arithmetic.stored(angles.cos()), self._arithmetic.stored(angles.sin())
        return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)

    def _attend(self, step: Sequence[Span], layer: int, span: Span, queries: Tensor, new: Tensor) -> Tensor:
        span.cache[layer, :, :, span.start : span.end] = self.hooks.written(span, new)
        keys, values = self.hooks.read(step, span, layer, span.cache[layer, :, :, : span.end])
        if span.decoding:
            # A kernel of its own, as on a GPU, so that decode and prefill round differently.
            grouped = queries.reshape(len(keys), -1, keys.shape[-1]).float()
            weights = (grouped @ keys.float().mT * keys.shape[-1] ** -0.5).softmax(-1)
            return (weights @ values.float()).to(queries.dtype).reshape(1, -1)
        mask = None
        if span.start:
            mask = torch.arange(span.end) <= torch.arange(span.start, span.end)[:, None]
        attended = torch.nn.functional.scaled_dot_product_attention(
            queries[None], keys[None], values[None], mask, is_causal=mask is None, enable_gqa=True
        )
        return attended[0].transpose(0, 1).flatten(1)
