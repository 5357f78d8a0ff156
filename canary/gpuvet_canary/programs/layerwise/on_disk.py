"""A tensor that stays in the checkpoint's files, and is read anew by each operation that uses it."""

import math
from typing import Any

import torch
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from .files import UnreadableError
from .matching import Converted, Source

PIECE = 2**23
"""How many numbers of a matrix are in memory at once."""


class OnDisk(torch.Tensor):  # type: ignore[misc]
    """The operations that meet the largest weights read only a piece. Any other reads the whole."""

    source: Source

    def __new__(cls, source: Source, dtype: Any) -> Any:
        tensor = torch.Tensor._make_wrapper_subclass(cls, source.shape, dtype=dtype, device="cpu")
        tensor.source = source
        return tensor

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        first, second = (*args, None, None)[:2]
        if isinstance(second, cls):
            if function is functional.linear:
                return second._linear(first, *args[2:], **kwargs or {})
            if function is functional.embedding:
                return second._embedding(first)
            if function is torch.bmm:
                return torch.stack([rows @ second._expert(index) for index, rows in enumerate(args[0])])
        is_index = isinstance(second, int) or (torch.is_tensor(second) and not second.shape)  # type: ignore[union-attr]
        if function is torch.Tensor.__getitem__ and isinstance(first, cls) and first.dim() == 3 and is_index:
            return first._expert(int(second) % len(first))  # type: ignore[arg-type]
        with torch._C.DisableTorchFunctionSubclass():
            return function(*args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function._schema.is_mutable and isinstance(args[0], cls):
            raise UnreadableError(f"the model rewrites {args[0].source.name} as it runs")
        args, kwargs = tree_map_only(cls, lambda one: one.source.whole().to(one.dtype), (args, kwargs or {}))
        return function(*args, **kwargs)

    def _linear(self, inputs: Any, bias: Any = None) -> Any:
        rows, columns = self.shape
        step = math.ceil(PIECE / columns)
        outputs = inputs.new_empty((*inputs.shape[:-1], rows))
        for start in range(0, rows, step):
            own = slice(start, start + step)
            piece = self.source.rows(start, start + step).to(self.dtype)
            outputs[..., own] = functional.linear(inputs, piece, None if bias is None else bias[own])
        return outputs

    def _embedding(self, ids: Any) -> Any:
        distinct, places = ids.unique(return_inverse=True)
        if distinct[0] < 0 or distinct[-1] >= len(self):
            raise UnreadableError(f"{self.source.name} has no row {int(distinct[-1])}")
        return torch.cat([self.source.rows(row, row + 1).to(self.dtype) for row in distinct.tolist()])[places]

    def _expert(self, index: int) -> Any:
        source = self.source
        return (source.expert(index) if isinstance(source, Converted) else source.at(index).whole()).to(
            self.dtype
        )
