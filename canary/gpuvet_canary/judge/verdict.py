"""From what each probe found to one verdict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from gpuvet.base.errors import BadInput
from gpuvet.base.text import shorten
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.result import CanaryResult, Outcome, Probe

Clean = Callable[[str], str]
"""Makes text safe to show. It runs before any cut, since half a secret is no longer recognised."""

_QUOTE_WIDTH = 60
_EXCERPT_WIDTH = 200
_REASON_WIDTH = 700
_FAR = 2


class Miss(StrEnum):
    """What is wrong where a probe misses. Any probe can also meet wrong text."""

    TEXT = "text"
    SCORES = "scores"
    BEHAVIOUR = "behaviour"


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
    grounds_a_pass: bool = False
    miss: Miss | None = None
    """Its kind, where that is not simply the one in its probe's row."""

    @property
    def ends_the_run(self) -> bool:
        return self.outcome in ("fail", "error")

    @property
    def is_far_off(self) -> bool:
        """Whether its figure is too far over the limit for rounding, as with a fault that comes and goes."""
        return self.figure is not None and self.limit is not None and self.figure > _FAR * self.limit


def garbage(detail: str, output: str = "", cause: Cause = Cause.GIBBERISH) -> Finding:
    """Text that no working model writes, whichever probe has met it."""
    return Finding("fail", detail, cause, output, miss=Miss.TEXT)


def conclude(name: str, findings: Mapping[str, Finding], clean: Clean) -> CanaryResult:
    """The verdict on the preset `name`, given each probe's name and finding."""
    last = next((finding for finding in findings.values() if finding.ends_the_run), None)
    last = last or next((one for one in findings.values() if one.outcome == "skipped" and one.cause), None)
    grounds = [finding for finding in findings.values() if finding.grounds_a_pass]
    if last and last.outcome == "fail":
        quote = f': "{shorten(clean(last.output), _QUOTE_WIDTH)}"' if last.output else ""
        result = CanaryResult(verdict="fail", reason=clean(f"{name} {last.detail}") + quote, cause=last.cause)
    elif last:
        result = undecided(name, Undecided(last.cause or Cause.INCONCLUSIVE, last.detail), clean)
    elif first := next((finding for finding in grounds if finding.outcome == "pass"), None):
        passed = sum(finding.outcome == "pass" for finding in findings.values())
        skipped = f", {len(findings) - passed} skipped" if passed < len(findings) else ""
        others = f"; {passed} probes passed{skipped}" if passed > 1 else ""
        result = CanaryResult(verdict="pass", reason=clean(f"{name} {first.detail}{others}"), cause=None)
    else:
        reasons = "; ".join(dict.fromkeys(finding.detail for finding in grounds))
        error = Undecided(Cause.INCONCLUSIVE, f"no known answer could be judged: {reasons}")
        result = undecided(name, error, clean)
    probes = tuple(_report(probe, finding, clean) for probe, finding in findings.items())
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
