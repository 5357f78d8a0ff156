"""The scores are right, and the token that is chosen from them is not."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from vllm.v1.worker import gpu_model_runner

from lab.faulty_kernel.switch import Site


def temperature(site: Site, factor: float = 1, power: float = 1) -> None:
    """A power of 0 ignores it, and one of -1 multiplies the logits by it."""
    _change_setting(site, "temperature", lambda asked: torch.where(asked > 0, factor * asked**power, asked))


def top_k_widened(site: Site, factor: int) -> None:
    vocabulary = site.runner.model_config.get_vocab_size()
    _change_setting(site, "top_k", lambda asked: (asked.long() * factor).clamp(max=vocabulary).int())


def setting_ignored(site: Site, name: str) -> None:
    _change_setting(site, name, lambda _: None)


def top_p_inverted(site: Site) -> None:
    """The cumulative sum runs from the wrong end, which cuts off the likeliest token."""

    def draw(sound: Any, logits: Tensor, generators: Any, k: Any, p: Any) -> Any:
        if p is not None:
            rows = (p < 1).nonzero().flatten()
            logits[rows, logits[rows].argmax(-1)] = -1e4
        return sound(logits, generators, k, p)

    site.wrap(site.runner.sampler.topk_topp_sampler, "forward", draw)


def sampled_garbage(site: Site, every: int) -> None:
    """The noise of the draw overflows, so any token can win."""
    steps, chance = itertools.count(1), torch.Generator().manual_seed(every)

    def draw(sound: Any, logits: Tensor, *rest: Any) -> Any:
        tokens, scores = sound(logits, *rest)
        if next(steps) % every == 0:
            tokens = torch.randint(logits.shape[-1], tokens.shape, generator=chance, dtype=tokens.dtype)
        return tokens, scores

    site.wrap(site.runner.sampler.topk_topp_sampler, "forward", draw)


def greedy_runner_up(site: Site, every: int) -> None:
    steps = itertools.count(1)

    def choose(sound: Any, logits: Tensor) -> Tensor:
        if next(steps) % every:
            return sound(logits)
        best = logits.topk(2)
        return torch.where(best.values[:, 1].isfinite(), best.indices[:, 1], best.indices[:, 0])

    site.wrap(site.runner.sampler, "greedy_sample", choose)


def greedy_lane_lost(site: Site, lanes: int) -> None:
    """A vectorized argmax leaves one lane out of its last reduction."""

    def choose(sound: Any, logits: Tensor) -> Tensor:
        logits = logits.clone()
        logits[:, lanes - 1 :: lanes] -= 1e4
        return sound(logits)

    site.wrap(site.runner.sampler, "greedy_sample", choose)


def greedy_samples(site: Site, heat: float) -> None:
    """A temperature of 0 is taken for one that was not given."""
    chance = torch.Generator().manual_seed(0)

    def choose(sound: Any, logits: Tensor) -> Tensor:
        return sound(logits / heat - torch.empty_like(logits).exponential_(generator=chance).log())

    site.wrap(site.runner.sampler, "greedy_sample", choose)


def grammar_mask_lost(site: Site) -> None:
    site.set(gpu_model_runner, "apply_grammar_bitmask", lambda *_: None)


def _change_setting(site: Site, name: str, change: Callable[[Tensor], Tensor | None]) -> None:
    def sample(sound: Any, logits: Tensor, settings: Any, *rest: Any) -> Any:
        if (asked := getattr(settings, name)) is not None:
            settings = replace(settings, **{name: change(asked)})
        return sound(logits, settings, *rest)

    site.wrap(site.runner.sampler, "sample", sample)
