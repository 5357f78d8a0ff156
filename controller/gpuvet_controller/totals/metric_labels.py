"""The values that a metric's label may take where the text comes from outside.

A canary runs a model's code in a user's image, so nothing in its report is copied into a label. It only
chooses among the words here, which also bounds the number of series.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from gpuvet.objects.node import Node
from gpuvet.records.causes import Cause
from gpuvet.records.result import Engine

PHASES = ("download", "load", "probes")

_CAUSES = {str(cause): str(cause) for cause in Cause}
_FORMATS = {"for fp8": "fp8", "for fp4": "fp4", "back to torch.": "bf16", "fp8": "fp8", "fp4": "fp4"}
_KERNELS = ("marlin", "emulation", "triton", "cutlass", "flashinfer")
_POOL_LABELS = (
    "karpenter.sh/nodepool",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
)


class Fallback(NamedTuple):
    format: str
    kernel: str


def cause_label(cause: str | None) -> str:
    return _CAUSES.get(cause, "Other") if cause else ""


def pool_of(node: Node) -> str:
    return next(filter(None, map(node.labels.get, _POOL_LABELS)), node.instance_type or "unknown")


def fallbacks_of(engine: Engine) -> tuple[Fallback, ...]:
    return _fallbacks(engine.fallbacks, engine.kernels) if engine.fallbacks else ()


@functools.lru_cache(maxsize=256)
def _fallbacks(warnings: tuple[str, ...], kernels: tuple[str, ...]) -> tuple[Fallback, ...]:
    found = set()
    for warning in warnings:
        number_format = _FORMATS.get(_mentioned(_FORMATS, warning) or "", "other")
        # vLLM also logs the kernels of other layers, so only one that names the format is the fallback.
        chosen = " ".join(kernel for kernel in kernels if number_format in kernel.lower())
        kernel = _mentioned(_KERNELS, warning) or _mentioned(_KERNELS, chosen) or "other"
        found.add(Fallback(number_format, kernel))
    return tuple(sorted(found))


def _mentioned(words: Iterable[str], text: str) -> str | None:
    return next((word for word in words if word in text.lower()), None)
