"""From what each probe found to one verdict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from gpuvet.base.errors import BadInput
from gpuvet.base.text import shorten
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.result import CanaryResult, Outcome, Probe

Clean = Callable[[str], str]
"""Makes text safe to show. It runs before any cut, since half a secret is no longer recognised."""

_QUOTE_WIDTH = 60
_EXCERPT_WIDTH = 200
_REASON_WIDTH = 700
_AGAINST_KNOWLEDGE = ("known-answer", "fixed-text", "embedding")
"""A pass needs one of these probes. A wrecked model can multiply well, and agree with itself."""


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    detail: str
    """Reads on from the preset's name where the outcome is `pass` or `fail`: "gave an empty answer"."""
    cause: Cause | None = None
    """On a probe that is skipped, it rules out a pass. The run goes on, since a later probe may fail."""
    output: str = ""
    figure: float | None = None
    limit: float | None = None
    seconds: float | None = None

    @property
    def ends_the_run(self) -> bool:
        return self.outcome in ("fail", "error")


def conclude(name: str, findings: Sequence[tuple[str, Finding]], clean: Clean) -> CanaryResult:
    """The verdict on the preset `name`, given each probe's name and finding."""
    last = next((finding for _, finding in findings if finding.ends_the_run), None)
    last = last or next((one for _, one in findings if one.outcome == "skipped" and one.cause), None)
    grounds = [finding for probe, finding in findings if probe.startswith(_AGAINST_KNOWLEDGE)]
    if last and last.outcome == "fail":
        quote = f': "{shorten(clean(last.output), _QUOTE_WIDTH)}"' if last.output else ""
        result = CanaryResult(verdict="fail", reason=clean(f"{name} {last.detail}") + quote, cause=last.cause)
    elif last:
        result = undecided(name, Undecided(last.cause or Cause.INCONCLUSIVE, last.detail), clean)
    elif first := next((finding for finding in grounds if finding.outcome == "pass"), None):
        passed = sum(finding.outcome == "pass" for _, finding in findings)
        skipped = f", {len(findings) - passed} skipped" if passed < len(findings) else ""
        others = f"; {passed} probes passed{skipped}" if passed > 1 else ""
        result = CanaryResult(verdict="pass", reason=clean(f"{name} {first.detail}{others}"), cause=None)
    else:
        reasons = "; ".join(dict.fromkeys(finding.detail for finding in grounds))
        error = Undecided(Cause.INCONCLUSIVE, f"no known answer could be judged: {reasons}")
        result = undecided(name, error, clean)
    probes = tuple(_report(probe, finding, clean) for probe, finding in findings)
    return result.model_copy(update={"probes": probes})


def undecided(name: str, error: Undecided, clean: Clean) -> CanaryResult:
    reason = shorten(clean(f"could not judge {name}: {error}"), _REASON_WIDTH)
    return CanaryResult(verdict="error", reason=reason, cause=error.cause)


def as_undecided(error: BaseException) -> Undecided:
    if isinstance(error, Undecided):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Undecided(Cause.INTERRUPTED, "the canary was interrupted")
    if isinstance(error, BadInput):
        return Undecided(Cause.BAD_INPUT, error.problem, fix=error.fix)
    return Undecided(Cause.INTERNAL_ERROR, f"internal error: {type(error).__name__}: {error}")


def _report(name: str, finding: Finding, clean: Clean) -> Probe:
    return Probe(
        name=name,
        outcome=finding.outcome,
        detail=shorten(clean(finding.detail), _REASON_WIDTH),
        figure=finding.figure,
        limit=finding.limit,
        seconds=finding.seconds,
        excerpt=shorten(clean(finding.output), _EXCERPT_WIDTH) or None,
    )
