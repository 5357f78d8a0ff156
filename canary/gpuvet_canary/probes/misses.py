"""What may fail a server. The Job, `canary --url` and the guard all judge by these rules.

Wrong text fails any server. Wrong scores fail once they show in generation, and wrong behaviour fails a
server that is known to promise it. Any other miss, and a probe that keeps meeting errors, is a warning.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace

from gpuvet.records.causes import Undecided
from gpuvet_canary.engines.errors import Busy, Unanswered, Unlisted, Unsupported, is_about_the_request
from gpuvet_canary.judge.scores import Doubt, is_borne_out, worst_of
from gpuvet_canary.judge.verdict import Finding, Miss
from gpuvet_canary.probes import embedding, known_answer
from gpuvet_canary.probes.runner import confirmed
from gpuvet_canary.probes.session import Session
from gpuvet_canary.probes.spec import ProbeSpec

_MOST_DOUBTS, _FEWEST_DOUBTS = 8, 2
_DOUBTED_TOKENS = 4096
"""What asking again for the doubted scores may cost, unless that leaves too few of them."""


def examine(probe: ProbeSpec[Session], session: Session) -> Finding:
    """Raises where the probe is not offered, or the server cannot be judged."""
    attempts = itertools.count()

    def measure() -> Finding:
        session.doubts.clear()
        return _if_promised(probe, session, session.judge(probe.measure(session, next(attempts))))

    def find() -> Finding:
        return confirmed(measure) if probe.repeats else measure()

    if not probe.is_essential:
        session.client.caution.refuse(probe.title_in_a_sentence)
    try:
        finding = _despite_errors(probe, session, lambda: _if_generated(probe, session, find))
    except Undecided as error:
        if not probe.is_essential and not isinstance(error, Busy):
            session.broken_off = probe.title_in_a_sentence
        raise
    if finding.outcome == "pass":
        session.learn(passed=session.learned.passed | {probe.title})
    return finding


def _if_promised(probe: ProbeSpec[Session], session: Session, finding: Finding) -> Finding:
    is_miss = finding.outcome == "fail" and (finding.miss or probe.miss) is Miss.BEHAVIOUR
    if not is_miss or session.is_held_to(probe.title):
        return finding
    session.warn(f"{probe.title}: the server {finding.detail}, and is not known to promise otherwise")
    return Finding("skipped", finding.detail, output=finding.output)


def _if_generated(probe: ProbeSpec[Session], session: Session, find: Callable[[], Finding]) -> Finding:
    finding = find()
    is_miss = finding.outcome == "fail" and (finding.miss or probe.miss) is Miss.SCORES
    if not is_miss or _shows_in_generation(session):
        return finding
    session.warn(
        f"{probe.title}: the engine {finding.detail}, but only in the scores of a prompt, which users do "
        "not ask for. The probes now read the scores of generated tokens"
    )
    session.score_by_steps()
    return find()


def _shows_in_generation(session: Session) -> bool:
    """Sends the prefixes of the worst scores as ordinary requests, and reads that one step."""
    if not (doubts := worst_of(session.doubts, _MOST_DOUBTS)):
        return True
    doubts = doubts[: max(_FEWEST_DOUBTS, _DOUBTED_TOKENS // max(1, doubts[0].length))]
    try:
        return is_borne_out(doubts, [_generated(session, doubt) for doubt in doubts])
    except Unsupported:
        return False


def _generated(session: Session, doubt: Doubt) -> float:
    if not doubt.scores.before:
        raise Unsupported("the server does not tokenize")
    try:
        return session.client.score_step(doubt.prefix, doubt.token)
    except Unlisted as unlisted:
        return min(unlisted.ceiling, doubt.read)


def _despite_errors(probe: ProbeSpec[Session], session: Session, find: Callable[[], Finding]) -> Finding:
    """Two errors, or one request that is never answered, skip a probe if the known answer is still right."""
    if probe.is_essential or session.occasion.budget:
        if probe.title in session.learned.turned_down:
            raise Unsupported("the server does not take the request")
        return find()
    session.learn(turned_down=session.learned.turned_down - {probe.title})
    for is_last in (False, True):
        try:
            return find()
        except Undecided as error:
            if not (is_about_the_request(error) or isinstance(error, Unanswered)):
                raise
            if is_last or isinstance(error, Unanswered):
                return _skipped(probe, session, error)
    raise AssertionError


def _skipped(probe: ProbeSpec[Session], session: Session, error: Undecided) -> Finding:
    control = known_answer.control if session.learned.writes_text else embedding.control
    try:
        finding = control(session)
    except (Undecided, Unsupported):
        raise error from None
    if finding.outcome == "fail":
        return replace(finding, detail=f"{finding.detail}, after an error", miss=Miss.TEXT)
    if not isinstance(error, Busy | Unanswered):
        session.learn(turned_down=session.learned.turned_down | {probe.title})
    session.warn(f"{probe.title} was skipped: {error}")
    return Finding("skipped", f"the server does not take the request: {error}")
