"""Running probes in order until one of them settles the verdict."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.engines.openai.client import Unsupported
from gpuvet_canary.engines.transport import NotANumber, Rejected
from gpuvet_canary.judge.fixed_text import NOT_A_NUMBER
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.narrator import Narrator

FAR = 2
"""A figure over this many times its limit is not rounding. A fault that comes and goes looks like that."""
CLEAN_REPEATS = 5


@dataclass(frozen=True)
class Check:
    """A probe that has not run yet."""

    name: str
    run: Callable[[], Finding]
    essential: bool = False
    """A server that rejects its request cannot be judged. Any other probe that is not offered is skipped."""


class Examination:
    def __init__(self, narrator: Narrator) -> None:
        self._narrator = narrator
        self.findings: list[tuple[str, Finding]] = []

    @property
    def is_settled(self) -> bool:
        return any(finding.ends_the_run for _, finding in self.findings)

    def run(self, checks: Iterable[Check], explain: Callable[[Undecided], Undecided] | None = None) -> None:
        """`explain` may know a better cause for an error than the request that met it."""
        for check in checks:
            self._narrator.progress(f"probing: {check.name}")
            start = time.monotonic()
            finding = finding_of(check, explain)
            self.findings.append((check.name, replace(finding, seconds=round(time.monotonic() - start, 1))))
            self._narrator.record(f"{check.name} | {finding.outcome}: {finding.detail}")
            if finding.ends_the_run:
                return


def confirmed(measure: Callable[[int], Finding]) -> Finding:
    """A difference must repeat before it fails, and one far over its limit needs several clean repeats.

    `measure` gets the number of the attempt, from 0. A pass after a far miss keeps that miss as its figure.
    """
    if (first := measure(0)).outcome != "fail" or _is_beyond_noise(first):
        return first
    repeats = CLEAN_REPEATS if is_far_off(first) else 1
    for attempt in range(1, repeats + 1):
        again = _repeat(measure, attempt)
        if again.outcome in ("skipped", "error"):
            detail = f"it {first.detail}, and a later attempt could not be judged: {again.detail}"
            return replace(first, outcome="error", detail=detail, cause=again.cause or Cause.INCONCLUSIVE)
        if again.outcome == "fail":
            earlier = f", after a first miss of {first.figure:g}" if is_far_off(first) else ""
            return replace(again, detail=again.detail + earlier)
    if repeats == 1:
        return replace(again, detail=f"{again.detail}; at the first attempt it {first.detail}")
    detail = f"passed {repeats} repeats, but at the first attempt it {first.detail}"
    return replace(first, outcome="pass", detail=detail, cause=None)


def is_far_off(finding: Finding) -> bool:
    return finding.figure is not None and finding.limit is not None and finding.figure > FAR * finding.limit


def _repeat(measure: Callable[[int], Finding], attempt: int) -> Finding:
    """An engine that dies or hangs now is left to whoever knows the cause."""
    try:
        return measure(attempt)
    except (Unsupported, Rejected) as reason:
        return Finding("skipped", str(reason))
    except NotANumber:
        return NOT_A_NUMBER


def _is_beyond_noise(failure: Finding) -> bool:
    """Rounding can move a figure or tip a choice of words, but it never makes NaN or garbage."""
    return failure.figure is None and failure.cause in (Cause.NOT_A_NUMBER, Cause.GIBBERISH)


def finding_of(check: Check, explain: Callable[[Undecided], Undecided] | None = None) -> Finding:
    try:
        return check.run()
    except Unsupported as reason:
        return Finding("skipped", str(reason))
    except NotANumber:
        return NOT_A_NUMBER
    except Undecided as error:
        if isinstance(error, Rejected) and error.is_not_offered and not check.essential:
            return Finding("skipped", f"the server does not take the request: {error}")
        explained = explain(error) if explain else error
        return Finding("error", str(explained), explained.cause)
