"""Every cause, with its remedy."""

from gpuvet.records.causes import Cause
from scripts.manual.markdown import page, table

_INTRODUCTION = """\
Every state but a current pass has a cause: one word that `gpuvet status`, `gpuvet explain`, the CanaryReport
and the metrics all use. Look it up here to learn what it means and what to do. Scripts should match these
words, because the sentences beside them may change."""
_SECTIONS = {
    "failed": "`failed`: the model answered wrongly",
    "refused": "`refused`: ruled out without a run",
    "error": "`error`: gpuvet could not tell",
    "eligible": "`eligible` without a current pass",
    "pending": "What a `pending` or stale node waits for, in the report's `wait` field",
    None: "Other causes, from the agent and the commands",
}


def as_text() -> str:
    lines = []
    for state, title in _SECTIONS.items():
        rows = ((f"`{cause}`", cause.meaning, cause.fix) for cause in Cause if cause.state == state)
        lines += ["", f"## {title}", *table(("Cause", "Meaning", "What to do"), rows)]
    return page("Causes", _INTRODUCTION, lines)
