"""Faults that strike only some steps of the engine: by batch, by length, by cache hit, or by chance."""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from vllm.forward_context import get_forward_context
from vllm.v1.core import kv_cache_utils

from lab.faulty_kernel.switch import Site


@dataclass(frozen=True)
class _Step:
    positions: Tensor
    """Of each token in the step."""
    sizes: Tensor
    """How many of them each request has."""

    @property
    def decoding(self) -> Tensor:
        """Which of the tokens are being decoded, and are no part of a prompt."""
        return (self.sizes == 1).repeat_interleave(self.sizes)


def batch_size(site: Site, size: int, harm: str, rows: str = "all") -> None:
    """A GPU has a captured graph, and often a kernel, for each size of a decode step."""
    struck = torch.arange(size) >= (size - 1 if rows == "last" else 0)
    _corrupt(site, harm, lambda s: struck if len(s.sizes) == len(s.positions) == size else None)


def beside_prefill(site: Site, harm: str) -> None:
    _corrupt(site, harm, lambda step: None if step.decoding.all() else step.decoding)


def rare_step(site: Site, every: int, harm: str, seed: int) -> None:
    steps = itertools.count(random.Random(f"{seed} {every}").randrange(every) + 1)
    _corrupt(site, harm, lambda s: s.decoding if s.decoding.all() and next(steps) % every == 0 else None)


def from_position(site: Site, start: int, harm: str, decode_only: bool = False) -> None:
    _corrupt(site, harm, lambda step: (step.positions >= start) & (step.decoding | (not decode_only)))


def positions_wrap(site: Site, at: int) -> None:
    _move_positions(site, lambda step: step.positions % at)


def hit_positions_restart(site: Site) -> None:
    """A request counts its positions from the end of what the cache held."""
    held: dict[str, int] = {}
    _on_hit(site, lambda request: held.update({request.req_id: request.num_computed_tokens}))

    def move(step: _Step) -> Tensor:
        offsets = torch.tensor([held.get(name, 0) for name in site.runner.input_batch.req_ids])
        return step.positions - offsets.repeat_interleave(step.sizes)

    _move_positions(site, move)


def hit_blocks_lost(site: Site, layers: int, last_only: bool = False) -> None:
    """Blocks come back empty from where they were offloaded, in the last `layers` layers."""

    def lose(request: Any) -> None:
        blocks = request.block_ids[0][: request.num_computed_tokens // site.runner.cache_config.block_size]
        for cache in site.runner.kv_caches[-layers:]:
            cache[blocks[-1:] if last_only else blocks] = 0

    _on_hit(site, lose)


def hashes_collide(site: Site) -> None:
    """A block's hash leaves its tokens out, so a prompt hits the blocks of another. It takes one process."""
    site.wrap(
        kv_cache_utils, "hash_block_tokens", lambda sound, how, parent, _, keys: sound(how, parent, (), keys)
    )


def _on_hit(site: Site, act: Callable[[Any], None]) -> None:
    def update(sound: Any, scheduled: Any) -> Any:
        for request in scheduled.scheduled_new_reqs:
            if request.num_computed_tokens:
                act(request)
        return sound(scheduled)

    site.wrap(site.runner, "_update_states", update)


def _step(positions: Tensor) -> _Step:
    attention = next(iter(get_forward_context().attn_metadata.values()))
    return _Step(positions, attention.query_start_loc.diff().long())


def _move_positions(site: Site, move: Callable[[_Step], Tensor]) -> None:
    def forward(sound: Any, positions: Tensor, **rest: Any) -> Any:
        return sound(positions=move(_step(positions)), **rest)

    site.wrap(site.runner, "_model_forward", forward)


_HARMS: dict[str, Callable[[Tensor], Tensor]] = {
    "zero": torch.zeros_like,
    "nan": lambda values: values * torch.nan,
    "neighbour": lambda values: values.roll(1, 0),
    "noise": lambda values: values + torch.randn_like(values) * values.std(-1, keepdim=True) / 2,
    "garbage": lambda values: values.flip(-1),
}


def _corrupt(site: Site, harm: str, choose: Callable[[_Step], Tensor | None]) -> None:
    """Harms what every MLP gives for the tokens that `choose` marks."""

    def forward(sound: Any, positions: Tensor, **rest: Any) -> Any:
        rows = choose(_step(positions))
        if rows is None or not rows.any():
            return sound(positions=positions, **rest)
        during = Site(site.runner)
        with during.changes:
            for layer in site.layers:
                during.wrap(layer.mlp, "forward", lambda mlp, hidden: _harmed(mlp(hidden), rows, harm))
            return sound(positions=positions, **rest)

    site.wrap(site.runner, "_model_forward", forward)


def _harmed(values: Tensor, rows: Tensor, harm: str) -> Tensor:
    return torch.where(rows[:, None], _HARMS[harm](values), values)
