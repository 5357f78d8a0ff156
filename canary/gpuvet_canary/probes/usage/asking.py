"""What these probes share: a request that the server turns down says nothing about the node."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future

from gpuvet_canary.engines.openai.client import Generation, Unsupported
from gpuvet_canary.engines.openai.request import Request
from gpuvet_canary.engines.transport import Busy, Rejected
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.session import Session


def answer(outcome: Future[Generation]) -> Generation:
    """A gateway that limits requests in flight turns some of a burst down as busy."""
    try:
        return outcome.result()
    except (Rejected, Busy) as error:
        raise Unsupported(f"the server does not take the request: {error}") from None


def answers(session: Session, requests: Sequence[Request]) -> list[Generation]:
    return [answer(outcome) for outcome in session.client.ask_together(requests)]


def gravest(parts: Iterable[Callable[[], Finding]]) -> Finding:
    """The first failure among the parts of a probe. Otherwise what passed, or why nothing could."""
    findings = []
    for part in parts:
        try:
            findings.append(part())
        except Unsupported as reason:
            findings.append(Finding("skipped", str(reason)))
        if findings[-1].ends_the_run:
            return findings[-1]
    passed = [finding.detail for finding in findings if finding.outcome == "pass"]
    return Finding("pass", "; ".join(dict.fromkeys(passed))) if passed else findings[0]
