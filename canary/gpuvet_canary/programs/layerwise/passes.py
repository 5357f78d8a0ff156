"""Taking token sequences through a model, without ever holding all their logits or all their keys."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import transformers

from .files import UnreadableError

CHUNK_TOKENS = 1024
_EAGER_CHUNK_TOKENS = 128
"""Without fused attention, every head's score for every pair of tokens is in memory at once."""
_LOGITS = 2**25
_TRIAL_TOKENS = 16


@dataclass
class ScoredText:
    tokens: list[int]
    scored: int
    """How many of its last tokens get a score."""
    logprobs: list[float] = field(default_factory=list)
    likeliest: list[int] = field(default_factory=list)
    """The token that greedy decoding would have put in the place of each."""


def read_together(network: Any, readings: Sequence[ScoredText]) -> None:
    """Fills them in, in one pass. No token sees the padding that follows it."""
    longest = max(len(one.tokens) for one in readings)
    ids = torch.tensor([(one.tokens + one.tokens[-1:] * longest)[: longest - 1] for one in readings])
    _read(network, readings, ids, 0, use_cache=False)


def read_long(network: Any, reading: ScoredText, progress: Callable[[int], None] = lambda _: None) -> None:
    """Fills it in, in one pass for each chunk of tokens. `progress` hears how many are done."""
    is_fused = network.config.get_text_config()._attn_implementation == "sdpa"
    if getattr(network, "_is_stateful", False):
        _check_state_is_carried(network, reading.tokens[: 2 * _TRIAL_TOKENS + 1])
    _read_in_chunks(network, reading, CHUNK_TOKENS if is_fused else _EAGER_CHUNK_TOKENS, progress)


def _check_state_is_carried(network: Any, tokens: list[int]) -> None:
    """Some recurrent layers start afresh at each chunk of several tokens, and say nothing."""
    whole, chunked = ScoredText(tokens, _TRIAL_TOKENS), ScoredText(tokens, _TRIAL_TOKENS)
    read_together(network, [whole])
    _read_in_chunks(network, chunked, _TRIAL_TOKENS, lambda _: None)
    allowed = 0.01 if network.dtype == torch.float32 else 0.3
    if any(abs(one - other) > allowed for one, other in zip(whole.logprobs, chunked.logprobs, strict=True)):
        raise UnreadableError("the model loses its state from one chunk of tokens to the next")


def _read_in_chunks(network: Any, reading: ScoredText, step: int, progress: Callable[[int], None]) -> None:
    cache = _SpilledCache(config=network.config)
    ids = torch.tensor([reading.tokens[:-1]])
    for start in range(0, ids.shape[1], step):
        _read(network, [reading], ids[:, start : start + step], start, use_cache=True, past_key_values=cache)
        if start == 0 and not cache.get_seq_length() and ids.shape[1] > step:
            raise ValueError("the model keeps no keys and values from one chunk of tokens to the next")
        progress(min(start + step, len(reading.tokens)))


class _SpilledCache(transformers.DynamicCache):  # type: ignore[misc]
    """Keeps each layer's keys and values in a file, of which nothing is resident until its next turn."""

    def update(self, keys: Any, values: Any, layer_idx: int, *args: Any, **kwargs: Any) -> Any:
        both = super().update(keys, values, layer_idx, *args, **kwargs)
        layer = self.layers[layer_idx]
        layer.keys, layer.values = self._spilled(layer.keys), self._spilled(layer.values)
        return both

    def _spilled(self, tensor: Any) -> Any:
        with tempfile.NamedTemporaryFile() as file:
            file.write(tensor.contiguous().view(torch.uint8).numpy())
            file.flush()
            return torch.from_file(file.name, size=tensor.numel(), dtype=tensor.dtype).view(tensor.shape)


def _read(network: Any, readings: Sequence[ScoredText], ids: Any, start: int, **options: Any) -> None:
    """`ids` has a row for each reading, and begins at its token `start`."""
    places = [
        (row, at)
        for row, one in enumerate(readings)
        for at in range(len(one.tokens) - one.scored - 1, len(one.tokens) - 1)
        if start <= at < start + ids.shape[1]
    ]
    head = network.get_output_embeddings()
    step = max(1, _LOGITS // len(head.weight))
    with torch.no_grad(), _body_runs_once(network, head):
        for first in range(0, max(1, len(places)), step):
            own = places[first : first + step]
            with head.register_forward_pre_hook(partial(_only, [(row, at - start) for row, at in own])):
                logits = network(input_ids=ids, **options).logits[0].float()
            for (row, at), scores in zip(own, logits, strict=False):
                one = readings[row]
                one.logprobs.append(float(scores[one.tokens[at + 1]] - scores.logsumexp(0)))
                one.likeliest.append(int(scores.argmax()))


def _only(places: Sequence[tuple[int, int]], _head: Any, args: Any) -> Any:
    rows, columns = zip(*places or [(0, 0)], strict=True)
    return (args[0][list(rows), list(columns)][None], *args[1:])


@contextmanager
def _body_runs_once(network: Any, head: Any) -> Iterator[None]:
    """A model may scale or cap its logits, so each few of them take a call of the whole model.

    All that lies below the head answers the later calls from memory.
    """
    answers: dict[Any, Any] = {}

    def remembered(module: Any, forward: Any, *args: Any, **kwargs: Any) -> Any:
        if module not in answers:
            answers[module] = forward(*args, **kwargs)
        return answers[module]

    with ExitStack() as stack:
        for module in network.modules():
            if isinstance(module, transformers.PreTrainedModel) and head not in module.modules():
                stack.callback(setattr, module, "forward", module.forward)
                module.forward = partial(remembered, module, module.forward)
        yield
