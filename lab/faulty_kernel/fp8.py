"""No fault: makes torch multiply FP8 in the same way on every CPU.

Where there is AMX, torch hands the product to oneDNN, which takes half a minute a token.
"""

from typing import Any

import torch


def multiply_without_onednn() -> None:
    multiply = torch._scaled_mm

    def plainly(*args: Any, **named: Any) -> Any:
        with torch.backends.mkldnn.flags(enabled=False):
            return multiply(*args, **named)

    torch._scaled_mm = plainly
