"""What these probes share: sending a burst, and adding up the parts of one probe."""

from collections.abc import Callable, Iterable, Sequence

from gpuvet.records.causes import Undecided
from gpuvet_canary.engines.errors import Unsupported, is_about_the_request
from gpuvet_canary.engines.openai.client import Generation
from gpuvet_canary.engines.openai.request import Request
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.session import Session


def answers(session: Session, requests: Sequence[Request]) -> list[Generation]:
    return [outcome.result() for outcome in session.client.ask_together(requests)]


def gravest(session: Session, parts: Iterable[Callable[[], Finding]]) -> Finding:
    """The first failure among the parts of a probe. Otherwise what passed, or why nothing could."""
    findings, errors = [], []
    for part in parts:
        try:
            findings.append(part())
        except Unsupported as reason:
            findings.append(Finding("skipped", str(reason)))
        except Undecided as error:
            if not is_about_the_request(error):
                raise
            errors.append(error)
        if findings and findings[-1].ends_the_run:
            return findings[-1]
    passed = [finding.detail for finding in findings if finding.outcome == "pass"]
    if errors and not passed:
        raise errors[0]
    if errors:
        session.warn(f"one of a probe's requests was left unjudged: {errors[0]}")
    return Finding("pass", "; ".join(dict.fromkeys(passed))) if passed else findings[0]
