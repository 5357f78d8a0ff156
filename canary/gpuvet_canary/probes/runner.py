"""Running probes in order until one of them settles the verdict."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.engines.transport import NotANumber, Rejected
from gpuvet_canary.engines.vllm.client import Unsupported
from gpuvet_canary.judge.fixed_text import NOT_A_NUMBER
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.narrator import Narrator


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
    """A difference must repeat before it fails. `measure` gets the number of the attempt, 0 and then 1."""
    if (first := measure(0)).outcome != "fail" or _is_beyond_noise(first):
        return first
    try:
        second = measure(1)
    except (Unsupported, Rejected) as reason:
        second = Finding("skipped", str(reason))
    if second.outcome == "skipped":
        detail = f"it {first.detail}, and a second attempt could not be judged: {second.detail}"
        return replace(first, outcome="error", detail=detail, cause=Cause.INCONCLUSIVE)
    if second.outcome == "pass":
        return replace(second, detail=f"{second.detail}; at the first attempt it {first.detail}")
    return second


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
