"""Which of a checkpoint's weights make up each parameter of a model, by transformers' own rules."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
import transformers

from .files import UnreadableError
from .unpacking import Weight

CONVERTS = int(transformers.__version__.split(".")[0]) >= 5
"""Before version 5, transformers only renames what it loads."""

_OF_ACTIVATIONS = re.compile(
    r"(input|output|activation|[qkv]|kv|prob)_(global_)?(scale|zero_point|bias)(_ub)?"
)


@dataclass(frozen=True, eq=False)
class Converted:
    """A parameter that transformers assembles, as it stacks the experts of a layer."""

    name: str
    shape: tuple[int, ...]
    parts: Mapping[str, Sequence[Weight]]
    convert: Callable[[Mapping[str, Sequence[Any]]], Mapping[str, Any]]
    steps: tuple[str, ...]

    def whole(self) -> Any:
        return _assembled(self)

    def rows(self, start: int, stop: int) -> Any:
        return self.whole()[start:stop]

    def expert(self, index: int) -> Any:
        if self.steps[0] == "MergeModulelist":
            own = {pattern: [weights[index].whole()] for pattern, weights in self.parts.items()}
            if (one := self.convert(own)[self.name]).shape == (1, *self.shape[1:]):
                return one[0]
        if self.steps == ("Transpose",):
            ((stack,),) = self.parts.values()
            if self.shape[1] != self.shape[2] and stack.shape[0] == self.shape[0]:
                return stack.at(index).whole() if stack.shape == self.shape else stack.at(index).whole().T
        return self.whole()[index]


Source = Weight | Converted


@lru_cache(maxsize=2)
def _assembled(parameter: Converted) -> Any:
    read = {pattern: [weight.whole() for weight in weights] for pattern, weights in parameter.parts.items()}
    return parameter.convert(read)[parameter.name]


def sources_of(network: Any, weights: Sequence[Weight]) -> dict[str, Source]:
    """By the name of the parameter. Weights that the model has no use for, as a draft head's, stay out."""
    wanted = network.state_dict()
    rename = _renamer(network, wanted)
    sources: dict[str, Source] = {}
    gathered: dict[str, tuple[Any, dict[str, list[Weight]]]] = {}
    used, unused = set(), []
    for weight in sorted(weights, key=lambda one: re.sub(r"\d+", lambda n: n[0].zfill(9), one.name)):
        name, converter, pattern = rename(weight.name)
        if name not in wanted:
            unused.append(weight.name)
            continue
        if wanted[name].is_floating_point() and not weight.is_plain and weight.scale is None:
            raise UnreadableError(f"{weight.name} has {weight.values.kind} values and no scale")
        weight.check()
        used.add(weight.name)
        if converter:
            gathered.setdefault(name, (converter, defaultdict(list)))[1][pattern].append(weight)
        else:
            sources[name] = weight
    for name in unused:
        owner, _, leaf = name.rpartition(".")
        if f"{owner}.weight" in used and leaf != "bias" and not _OF_ACTIVATIONS.fullmatch(leaf):
            raise UnreadableError(f"{name} may change the weight beside it, in no known way")
    for name, (converter, parts) in gathered.items():
        sources |= {one.name: one for one in _converted(network, name, converter, parts)}
    return sources


def _converted(network: Any, name: str, rule: Any, parts: Mapping[str, list[Weight]]) -> Iterator[Converted]:
    def convert(tensors: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
        converter = deepcopy(rule)
        for pattern, own in tensors.items():
            for tensor in own:
                converter.add_tensor(name, name, pattern, tensor)
        made = converter.convert(name, model=network, config=network.config)
        return {target: one[0] if isinstance(one, list) else one for target, one in made.items()}

    shapes = {
        pattern: [torch.empty(one.shape, device="meta") for one in own] for pattern, own in parts.items()
    }
    steps = tuple(type(operation).__name__ for operation in rule.operations)
    for target, made in convert(shapes).items():
        yield Converted(target, tuple(made.shape), parts, convert, steps)


def _renamer(network: Any, wanted: Mapping[str, Any]) -> Callable[[str], tuple[str, Any, Any]]:
    """From a name in the files to the model's, with the converter and the pattern that apply, if any."""
    prefix = network.base_model_prefix
    if not CONVERTS:

        def rename_only(name: str) -> tuple[str, Any, Any]:
            rules = getattr(network, "_checkpoint_conversion_mapping", {}).items()
            names = (name, *(re.sub(old, new, name) for old, new in rules), f"{prefix}.{name}")
            return next((one for one in names if one in wanted), name), None, None

        return rename_only

    from transformers.conversion_mapping import get_model_conversion_mapping
    from transformers.core_model_loading import WeightConverter, rename_source_key

    rules = get_model_conversion_mapping(network)
    converters = [rule for rule in rules if isinstance(rule, WeightConverter)]
    renamings = [rule for rule in rules if not isinstance(rule, WeightConverter)]
    by_pattern = {pattern: rule for rule in converters for pattern in rule.source_patterns}

    def rename(name: str) -> tuple[str, Any, Any]:
        new, pattern = rename_source_key(name, renamings, converters, prefix, wanted)
        return (
            (name, None, None)
            if new not in wanted and name in wanted
            else (new, by_pattern.get(pattern), pattern)
        )

    return rename
