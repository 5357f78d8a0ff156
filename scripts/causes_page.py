"""docs/causes.md, from the table of causes."""

from gpuvet.records.causes import Cause

_INTRODUCTION = """# Causes

Every state but a current pass has a cause: one word that `gpuvet status`, `gpuvet explain`, the CanaryReport
and the metrics all use. Look it up here to learn what it means and what to do. Scripts should match these
words, because the sentences beside them may change.

`make manifests` writes this page from the code.
"""
_SECTIONS = {
    "failed": "`failed`: the model answered wrongly",
    "refused": "`refused`: ruled out without a run",
    "error": "`error`: gpuvet could not tell",
    "eligible": "`eligible` without a current pass",
    "pending": "What a `pending` or stale node waits for, in the report's `wait` field",
    None: "Other causes, from the agent and the commands",
}


def as_text() -> str:
    lines = [_INTRODUCTION.rstrip()]
    for state, title in _SECTIONS.items():
        lines += ["", f"## {title}", "", "| Cause | Meaning | What to do |", "|---|---|---|"]
        lines += [f"| `{cause}` | {cause.meaning} | {cause.fix} |" for cause in Cause if cause.state == state]
    return "\n".join(lines) + "\n"
