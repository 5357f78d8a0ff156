"""The scores of the fixed text against a pinned reference."""

from statistics import fmean

from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.engines import caution
from gpuvet_canary.engines.errors import Unsupported, is_about_the_request
from gpuvet_canary.judge.fingerprint import judge_fingerprint, judge_new_readings, judge_readings
from gpuvet_canary.judge.fixed_text import LOGITS
from gpuvet_canary.judge.limits import Measurement
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.session import Session
from gpuvet_canary.probes.spec import Occasion


def _uncompared(why: object) -> Finding:
    """Whoever pins a reference has asked for the comparison, so there is no pass without it."""
    detail = f"the pinned reference could not be compared: {why}. Remove it, or let the server score prompts"
    return Finding("skipped", detail, Cause.INCONCLUSIVE)


def read_for_saving(session: Session, _attempt: int) -> Finding:
    readings = session.readings(in_chat=session.reads_best_in_chat)
    return judge_new_readings([reading.logprobs for reading in readings], session.best_reading().logprobs)


def compare(session: Session, attempt: int) -> Measurement:
    if (reference := session.reference) is None:
        raise Unsupported("no reference is pinned")
    if not session.learned.writes_text:
        return _uncompared("an embedding model has no fingerprint")
    if session.has_users:
        # There could be no pass without it. Steps are safe beside users, where a prompt's scores are not.
        session = session.afresh()
        session.occasion, session.client.by_steps = Occasion(), True
    try:
        scores = session.reading(in_chat=bool(reference.in_chat), again=attempt > 0)
    except Unsupported as reason:
        # What is left out to spare an engine must not keep it out of service.
        session.client.caution.refuse(caution.SCORES, caution.PROMPT_SCORES)
        return _uncompared(reason)
    except Undecided as error:
        if not is_about_the_request(error):
            raise
        return _uncompared(error)
    reference.check_tokens(session.fixed_text().tokens)
    measured = judge_fingerprint(session.doubt(scores, reference.logprobs), reference)
    return _uncompared(LOGITS.detail) if measured is LOGITS else measured


def compare_finely(session: Session, attempt: int) -> Measurement:
    if (reference := session.reference) is None or reference.halves is None:
        raise Unsupported("the reference holds one reading only")
    if session.client.by_steps:
        raise Unsupported("eight more readings would take a request for each token")
    if not (readings := session.readings(again=attempt > 0, in_chat=bool(reference.in_chat))):
        raise Unsupported("the server does not tokenize")
    count = len(reference.halves[0])
    session.doubt(readings[0].part(-count), map(fmean, zip(*reference.halves, strict=True)))
    return judge_readings([reading.logprobs for reading in readings], reference.halves)
