"""Runs the arithmetic layer's own code on the CPU, under each fault in turn. It needs torch."""

import json
from unittest import mock

import torch

from gpuvet_canary.programs.matmul import products

mm, scaled_mm = torch.mm, torch._scaled_mm


def flips_one_bit(a, b):
    product = mm(a, b)
    if a.dtype == torch.bfloat16:
        product.view(torch.int16)[3, 5] ^= 1
    return product


def sums_in_low_precision(a, b):
    """Healthy: another order, with every partial sum rounded."""
    return sum(mm(a[:, k : k + 8], b[k : k + 8]) for k in reversed(range(0, a.shape[1], 8)))


FAULTS = {
    "none": ("mm", mm),
    "another order": ("mm", sums_in_low_precision),
    "one bit": ("mm", flips_one_bit),
    "short significand": ("mm", lambda a, b: mm(a.bfloat16(), b.bfloat16())),
    "doubled scale": ("_scaled_mm", lambda *args, **more: scaled_mm(*args, **more) * 2),
    "nan": ("_scaled_mm", lambda *args, **more: scaled_mm(*args, **more) * torch.nan),
    "no fp8": ("_scaled_mm", mock.Mock(side_effect=RuntimeError("only supported from 8.9"))),
    "old torch": ("_scaled_mm", mock.Mock(side_effect=TypeError("got an unexpected keyword argument"))),
    "bad memory": ("_scaled_mm", mock.Mock(side_effect=RuntimeError("uncorrectable ECC error encountered"))),
}

if __name__ == "__main__":
    found = {}
    for name, (function, stand_in) in FAULTS.items():
        with mock.patch.object(torch, function, stand_in):
            found[name] = list(products(["cpu"], size=64))
    print(json.dumps(found))
