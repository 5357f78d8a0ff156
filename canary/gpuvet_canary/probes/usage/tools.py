"""A tool call, where the serving flags turn tools on."""

from gpuvet_canary.judge.tool_call import PROBE, REQUEST, TOOL, judge_tool_call
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes.session import Session

CALL_TOKENS = 40


def call(session: Session, _attempt: int) -> Finding:
    reply = session.client.chat(REQUEST, max_tokens=CALL_TOKENS, tools=[TOOL]).reply
    return judge_tool_call(
        reply, expected=session.reference is not None and PROBE in session.reference.passed
    )
