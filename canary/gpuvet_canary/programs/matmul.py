"""Multiplies matrices on each GPU, and counts the elements that differ from the exact result.

Run as a script by the engine's own Python, with the number of GPUs as its argument, so it imports nothing
of gpuvet. It prints one line of JSON for each device and format, as soon as it has it.

Every partial sum of the operands is exact in bfloat16. So the result depends neither on the order of
accumulation nor on its precision, and one wrong bit is a fault.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from typing import Any

SIZE = 2048
"""Enough tiles to reach every multiprocessor of the largest GPU."""

_DEPTH = 256
# Each format's type in torch, and the bits of its significand.
_FORMATS = {"fp16": ("float16", 11), "bf16": ("bfloat16", 8), "fp8": ("float8_e4m3fn", 4)}


def products(devices: Sequence[str], size: int = SIZE) -> Iterator[dict[str, object]]:
    for device in devices:
        for name, (dtype, bits) in _FORMATS.items():
            try:
                wrong = sum(_count_wrong(a, b, device, dtype) for a, b in _operands(size, bits))
            except (AttributeError, TypeError, NotImplementedError) as error:
                reason = f"not supported by this torch: {_first_line(error)}"
                yield {"device": device, "format": name, "unavailable": reason}
            except (RuntimeError, ValueError) as error:
                yield {"device": device, "format": name, "unavailable": _first_line(error)}
            else:
                yield {"device": device, "format": name, "wrong": wrong}


def _operands(size: int, bits: int) -> Iterator[tuple[Any, Any]]:
    import torch

    generator = torch.Generator().manual_seed(0)

    def integers(low: int, high: int, *shape: int) -> Any:
        return torch.randint(low, high + 1, shape, generator=generator).float()

    # Dense sums of at most 256 signs, each scaled by a power of two, try the adders and the exponents.
    yield (
        integers(-1, 1, size, _DEPTH) * 2 ** integers(0, 3, size, 1),
        integers(-1, 1, _DEPTH, size) * 2 ** integers(0, 3, 1, size),
    )
    # Sums of a single term try every bit of the significand.
    picks = torch.eye(_DEPTH)[integers(0, _DEPTH - 1, size).long()].T
    yield integers(1 - 2**bits, 2**bits - 1, size, _DEPTH), picks.contiguous()


def _count_wrong(a: Any, b: Any, device: str, dtype: str) -> int:
    import torch

    left, right = (operand.to(getattr(torch, dtype)).to(device) for operand in (a, b.T.contiguous()))
    if dtype.startswith("float8"):
        one = torch.ones((), device=device)
        product = torch._scaled_mm(left, right.T, scale_a=one, scale_b=one, out_dtype=torch.bfloat16)
    else:
        product = torch.mm(left, right.T)
    return int((product.cpu().float() != a @ b).sum())


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__


def main(most: int) -> None:
    try:
        import torch
    except (ImportError, OSError) as error:
        sys.exit(f"torch cannot be imported: {_first_line(error)}")
    if not (count := min(most, torch.cuda.device_count())):
        sys.exit("torch sees no GPU")
    for product in products([f"cuda:{index}" for index in range(count)]):
        print(json.dumps(product), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
