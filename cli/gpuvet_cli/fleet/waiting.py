"""What `status --wait` answers: can these nodes serve these Presets?

A refusal for lack of capability or memory is ordinary in a mixed fleet. It makes the answer "no" only where
it leaves a Preset with no node.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gpuvet.base.text import counted, some
from gpuvet.records.causes import Cause
from gpuvet_cli.fleet.overview import Overview, Scope


@dataclass(frozen=True)
class Answer:
    word: Literal["yes", "no", "unknown"]
    reason: str


def awaited(overview: Overview, scope: Scope) -> str | None:
    """What has yet to happen before there is an answer."""
    if absent := sorted(set(scope.nodes) - {node.name for node in overview.nodes}):
        return f"{some(absent)} to appear as a GPU node"
    if not overview.presets:
        return "a Preset"
    if new := [node.name for node in overview.nodes if node.is_new]:
        return f"the agent to report {some(new)}"
    placed = {cell.preset for cell in overview.cells()}
    if unplaced := sorted(set(scope.presets if placed else overview.presets) - placed):
        return f"a GPU node for {some(unplaced)}"
    if owed := sum(cell.will_change for cell in overview.cells()):
        return counted(owed, "verdict")
    if held := [node.name for node in overview.nodes if node.is_held]:
        return f"the startup taint to be lifted from {some(held)}"
    return None


def answer(overview: Overview, scope: Scope) -> Answer:
    """A wrong answer or a mismatch is a "no" even while other verdicts are awaited."""
    waiting = awaited(overview, scope)
    if objections := list(_objections(overview, is_final=not waiting)):
        return Answer("no", "; ".join(objections))
    if waiting:
        return Answer("unknown", f"still waiting for {waiting}")
    if doubts := list(_doubts(overview, scope)):
        return Answer("unknown", "; ".join(doubts))
    return Answer("yes", "every Preset has an eligible or allowed node, and no node is labelled failed")


def _objections(overview: Overview, is_final: bool) -> Iterator[str]:
    settled = [(node.name, cell) for node in overview.nodes for cell in node.cells if not cell.will_change]
    if failed := sorted({node for node, cell in settled if cell.state == "failed"}):
        yield f"wrong answers on {some(failed)}"
    if mismatched := sorted({node for node, cell in settled if cell.cause == Cause.CLAIM_MISMATCH}):
        yield f"a claim mismatch on {some(mismatched)}"
    totals = overview.totals().items()
    if is_final and (
        hopeless := [name for name, n in totals if n["refused"] and not n["eligible"] + n["error"]]
    ):
        yield f"no node is eligible for {some(hopeless)}"


def _doubts(overview: Overview, scope: Scope) -> Iterator[str]:
    totals = overview.totals()
    if overview.invalid:
        yield f"no canary can run for {some(sorted(overview.invalid))}"
    if erring := [name for name, counts in totals.items() if counts["error"] or counts["stale"]]:
        yield f"a canary could not tell for {some(erring)}"
    unplaced = [name for name, counts in totals.items() if not any(counts.values())]
    if unplaced and not (scope.nodes or scope.selector):
        yield f"no GPU node is selected by {some(unplaced)}"
