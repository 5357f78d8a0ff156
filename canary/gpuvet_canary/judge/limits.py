"""Figures, and the one function that holds them to their limits."""

from collections.abc import Callable
from dataclasses import dataclass

from gpuvet.records.causes import Cause
from gpuvet_canary.judge.tolerances import Tolerances
from gpuvet_canary.judge.verdict import Finding, Miss


@dataclass(frozen=True)
class Figure:
    """What a probe measured, and what to say on either side of its limit."""

    value: float
    limit: float | Callable[[Tolerances], float]
    """A number, or how to get it from the tolerances of the checkpoint's format."""
    within: str
    over: str
    """`{limit}` in it stands for the limit."""
    cause: Cause = Cause.INCONSISTENT
    output: str = ""
    miss: Miss | None = None


Measurement = Figure | Finding
"""A probe gives a finding itself where there is nothing to hold to a limit, as with gibberish."""
Measured = Measurement | tuple[Measurement, ...]
"""Of several, the first that fails is reported, and otherwise the first."""


def apply_limits(measured: Measured, tolerances: Callable[[], Tolerances]) -> Finding:
    """`tolerances` is called only for a limit that needs it, since the checkpoint may still be being read."""
    if isinstance(measured, tuple):
        findings = [apply_limits(one, tolerances) for one in measured]
        return next((finding for finding in findings if finding.ends_the_run), findings[0])
    if isinstance(measured, Finding):
        return measured
    limit = measured.limit(tolerances()) if callable(measured.limit) else measured.limit
    if measured.value <= limit:
        return Finding("pass", measured.within, figure=measured.value, limit=limit)
    detail = measured.over.replace("{limit}", f"{limit:g}")
    return Finding("fail", detail, measured.cause, measured.output, measured.value, limit, miss=measured.miss)
