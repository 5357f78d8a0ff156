"""From quantized tensors to the numbers that they stand for.

Every format here is values, times a scale for each tile of the matrix. The shape of the scales must agree
with exactly one tile that the checkpoint declares. Activations are left unquantized.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch

from .files import Stored, UnreadableError

_VALUES = ("", "_packed", "_blocks")
_SCALES = ("_scale", "_scale_inv", "_scales")
_EXTRAS = ("_scale_2", "_global_scale", "_zero_point", "_g_idx", "_shape")
"""How the names of a weight's tensors end."""

_PLAIN = ("F64", "F32", "F16", "BF16")
_E2M1 = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
_E8M0_BIAS = 127
_COMPRESSED_FORMATS = {
    "float-quantized",
    "int-quantized",
    "naive-quantized",
    "pack-quantized",
    "nvfp4-pack-quantized",
    "mxfp4-pack-quantized",
    "mxfp8-quantized",
    "mixed-precision",
}
_MODELOPT_TILES = {
    "FP8": (),
    "FP8_PER_CHANNEL_PER_TOKEN": (),
    "FP8_PB_WO": ((128, 128),),
    "MXFP8": ((1, 32),),
    "NVFP4": ((1, 16),),
    "W4A16_NVFP4": ((1, 16),),
    "MIXED_PRECISION": ((1, 16), (1, 32), (128, 128)),
}


@dataclass(frozen=True)
class Scheme:
    """What a checkpoint declares of its quantization."""

    tiles: frozenset[tuple[int, ...]] = frozenset()
    """The rows and columns that may share a scale, besides one row and the whole matrix."""
    bits: frozenset[int] = frozenset()
    """The widths of the integers that may be packed into an int32."""


def scheme_of(settings: Mapping[str, Any]) -> Scheme | None:
    """None where they declare more than this module undoes."""
    method = str(settings.get("quant_method", "")).lower()
    if method.startswith("modelopt"):
        algorithm = settings.get("quantization", settings).get("quant_algo")
        if algorithm and algorithm not in _MODELOPT_TILES:
            return None
        return Scheme(frozenset(_MODELOPT_TILES.get(algorithm, ())))
    if method in ("fp8", "fbgemm_fp8"):
        return Scheme(frozenset(map(tuple, filter(None, [settings.get("weight_block_size")]))))
    if method == "mxfp4":
        return Scheme(frozenset({(1, 32)}))
    if method == "compressed-tensors":
        return _compressed_scheme(settings)
    return None if settings else Scheme()


def _compressed_scheme(settings: Mapping[str, Any]) -> Scheme | None:
    groups = [group for group in (settings.get("config_groups") or {}).values() if group.get("weights")]
    formats = {group.get("format") or settings.get("format") for group in groups}
    is_sparse = (settings.get("sparsity_config") or {}).get("format", "dense") != "dense"
    weights = [group["weights"] for group in groups]
    bits = {one.get("num_bits", 8) for one in weights if one.get("type", "int") == "int"}
    if formats - _COMPRESSED_FORMATS or is_sparse or settings.get("transform_config") or bits - {4, 8}:
        return None
    tiles = [one.get("block_structure") or (1, one.get("group_size") or 0) for one in weights]
    sizes = (tuple(map(int, tile.split("x") if isinstance(tile, str) else tile)) for tile in tiles)
    return Scheme(frozenset(size for size in sizes if min(size) > 0), frozenset(bits))


@dataclass(frozen=True)
class Weight:
    name: str
    values: Stored
    scale: Stored | None
    extras: Mapping[str, Stored]
    scheme: Scheme

    @cached_property
    def shape(self) -> tuple[int, ...]:
        stored = self.values.shape
        if self.scale is None:
            return stored
        if self._is_in_blocks:
            return (*stored[:-3], stored[-2] * stored[-1] * 2, stored[-3])
        if self.values.kind == "I32" and "_shape" in self.extras:
            return (*stored[:-1], int(self.extras["_shape"].read().flatten()[-1]))
        return (*stored[:-1], stored[-1] * 2) if self.values.kind == "U8" else stored

    @property
    def is_plain(self) -> bool:
        return self.scale is None and self.values.kind in _PLAIN

    def at(self, index: int) -> "Weight":
        """One expert of a stack of them."""

        def own(part: Stored) -> Stored:
            return part.at(index) if part.shape[:1] == self.values.shape[:1] else part

        extras = {end: part if end == "_shape" else own(part) for end, part in self.extras.items()}
        return replace(self, values=own(self.values), scale=self.scale and own(self.scale), extras=extras)

    def whole(self) -> Any:
        if self.scale is None:
            return self.values.read()
        if len(self.shape) > 2:
            return torch.stack([self.at(index).whole() for index in range(self.shape[0])])
        return (
            self._unpack(0, self.values.shape[0]).T if self._is_in_blocks else self._unpack(0, self.shape[0])
        )

    def rows(self, start: int, stop: int) -> Any:
        if self.scale is None:
            return self.values.rows(start, stop).read()
        return self.whole()[start:stop] if self._is_in_blocks else self._unpack(start, stop)

    def check(self) -> None:
        """Raises now what reading it would raise, perhaps hours from now."""
        if self.scale is not None and len(self.shape) > 2:
            self.at(0).check()
        elif self.scale is not None:
            self._unpack(0, 1)

    @property
    def _is_in_blocks(self) -> bool:
        """gpt-oss stores each matrix transposed, with a dimension of its own for the groups."""
        return self.values.name.endswith("_blocks")

    def _unpack(self, start: int, stop: int) -> Any:
        if self.scale is None or len(self.shape) != 2:
            raise UnreadableError(f"{self.name} has a scale and is no matrix")
        rows, columns = self.shape[::-1] if self._is_in_blocks else self.shape
        numbers = self._numbers(self.values.rows(start, stop).read().flatten(1), columns)
        scale = self.scale.read()
        height, width = self._tile(rows, columns, self.scale.shape)
        down, across = (start + torch.arange(len(numbers))) // height, torch.arange(columns) // width
        if "_g_idx" in self.extras and (order := self.extras["_g_idx"].read().long()).min() >= 0:
            across = order

        def spread(grid: Any) -> Any:
            return grid.reshape(math.ceil(rows / height), -1)[down].float()[:, across]

        if "_zero_point" in self.extras:
            zero = self.extras["_zero_point"].read()
            is_packed = zero.dtype == torch.int32 and self.values.kind == "I32" and zero.dim() == 2
            numbers -= spread(_integers(zero.T, self._bits(columns))[:, :rows].T if is_packed else zero)
        factors = spread(scale)
        numbers *= torch.exp2(factors - _E8M0_BIAS) if scale.dtype == torch.uint8 else factors
        return numbers.mul_(self._overall_scale())

    def _numbers(self, raw: Any, columns: int) -> Any:
        kind = self.values.kind
        if kind in ("F8_E4M3", "F8_E5M2", "I8"):
            return raw.float()
        if kind == "U8" and self.scale and self.scale.kind in ("F8_E4M3", "F8_E8M0", "U8"):
            table = torch.tensor([*_E2M1, *(-value for value in _E2M1)])
            return table[torch.stack((raw & 15, raw >> 4), dim=-1).flatten(1).int()]
        if kind == "I32" and "_shape" in self.extras:
            return _integers(raw, self._bits(columns))[:, :columns].float()
        raise UnreadableError(f"{self.name} has {kind} values with a scale, in no known format")

    def _bits(self, columns: int) -> int:
        fitting = [
            bits for bits in self.scheme.bits if math.ceil(columns * bits / 32) == self.values.shape[-1]
        ]
        if len(fitting) != 1:
            raise UnreadableError(f"{self.name} is not packed as the checkpoint declares")
        return fitting[0]

    def _tile(self, rows: int, columns: int, grid: tuple[int, ...]) -> tuple[int, ...]:
        # ModelOpt gives block scales four dimensions, and a scale for each row may have only one.
        found = grid[::2] if len(grid) == 4 else (*grid, 1, 1)[: max(2, len(grid))]
        fitting = {
            (min(height, rows), min(width, columns))
            for height, width in {(rows, columns), (1, columns), *self.scheme.tiles}
            if (math.ceil(rows / height), math.ceil(columns / width)) == found
        }
        if len(fitting) != 1:
            raise UnreadableError(
                f"{self.name} is {rows} by {columns}, and its scales of shape {list(grid)} "
                "fit no layout that the checkpoint declares"
            )
        return fitting.pop()

    def _overall_scale(self) -> float:
        """NVFP4 has a second scale. ModelOpt stores it, and compressed-tensors its reciprocal."""
        for end, power in (("_scale_2", 1), ("_global_scale", -1)):
            if end in self.extras:
                if len(distinct := self.extras[end].read().float().unique()) != 1:
                    raise UnreadableError(f"{self.name} has several global scales")
                return float(distinct**power)
        if self.scale and (self.values.kind, self.scale.kind) == ("U8", "F8_E4M3"):
            raise UnreadableError(f"{self.name} is NVFP4 with no global scale")
        return 1.0


def weights_of(tensors: Mapping[str, Stored], scheme: Scheme) -> Iterator[Weight]:
    """Each tensor is part of exactly one."""
    left = dict(tensors)
    for name, values in tensors.items():
        base = next((name.removesuffix(end) for end in _VALUES[1:] if name.endswith(end)), name)
        if scale := next((base + end for end in _SCALES if base + end in left), None):
            del left[name]
            extras = {end: left.pop(base + end) for end in _EXTRAS if base + end in left}
            yield Weight(base, values, left.pop(scale), extras, scheme)
    for name, values in left.items():
        yield Weight(name, values, None, {}, scheme)


def _integers(packed: Any, bits: int) -> Any:
    """Each int32 holds several, lowest first, and shifted to be positive."""
    shifts = torch.arange(0, 32, bits, dtype=torch.int32)
    return ((packed[..., None] >> shifts) & (2**bits - 1)).flatten(1) - 2 ** (bits - 1)
