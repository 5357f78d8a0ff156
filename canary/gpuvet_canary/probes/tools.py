"""A tool call, where the serving flags turn tools on."""

from collections.abc import Iterator
from functools import partial

from gpuvet_canary.judge.tool_call import PROBE, REQUEST, TOOL, judge_tool_call
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.runner import Check, confirmed
from gpuvet_canary.probes.subject import Subject

CALL_TOKENS = 40


def checks(subject: Subject) -> Iterator[Check]:
    if subject.flags.facts.calls_tools or _reference_passed(subject):
        yield Check(PROBE, partial(confirmed, partial(_call, subject)))


def _call(subject: Subject, _attempt: int) -> Finding:
    reply = subject.client.chat(REQUEST, max_tokens=CALL_TOKENS, tools=[TOOL]).reply
    return judge_tool_call(reply, expected=_reference_passed(subject))


def _reference_passed(subject: Subject) -> bool:
    return subject.reference is not None and PROBE in subject.reference.passed
