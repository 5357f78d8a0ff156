"""Two Presets side by side, for a terminal."""

from collections.abc import Iterator

from gpuvet.base.text import counted, shorten, some
from gpuvet_cli.fleet.comparison import Comparison, OnNode, Side
from gpuvet_cli.fleet.grouping import gravity
from gpuvet_cli.render.node_matrix import MOST_NODES_ONE_BY_ONE
from gpuvet_cli.render.page import Page

_MARGIN = 12
_LONGEST_REASON = 320


def write_comparison(page: Page, comparison: Comparison, *, in_full: bool = False) -> None:
    current, candidate = comparison.presets
    page.heading(comparison.reason)
    for role, side, other in (("Current", current, candidate), ("Candidate", candidate, current)):
        page.heading(f"{role}: {side.name}")
        for label, text in _rows(side, other):
            page.text(text, _MARGIN, f"  {label}")
    if not (nodes := comparison.nodes):
        return
    shown = nodes if in_full else nodes[:MOST_NODES_ONE_BY_ONE]
    page.gap()
    page.table([["NODE", "CURRENT", "CANDIDATE", "DISTANCE", "LOAD"], *map(_row, shown)])
    if left_out := len(nodes) - len(shown):
        page.text(f"And {counted(left_out, 'more node')}. See --all.")
    page.gap()
    page.text("DISTANCE is how differently the two score a fixed text, in nats a token.")
    if any(node.distance is None for node in shown):
        page.text("It is - where one has no scores from that node, or their tokenizers differ.")
    page.text("LOAD is the time to start the engine: the current one, then the candidate.")
    if far := [node for node in nodes if node.is_far]:
        page.text(
            f"On {some([node.name for node in far])} it is over {far[0].limit:g}, which is more than "
            "rounding. That is to be expected only if the weights or their format have changed."
        )
    if worst := next((node for node in nodes if node.is_loss), None):
        page.gap()
        page.text(f"On {worst.name}: {shorten(worst.reason or '', _LONGEST_REASON)}")
        page.command(f"gpuvet explain {worst.name} -p {candidate.name}", 2)


def _rows(side: Side, other: Side) -> Iterator[tuple[str, str]]:
    counts = (f"{side.verdicts[word]:,} {word}" for word in sorted(side.verdicts, key=gravity))
    yield "verdicts", ", ".join(counts) or "it selects no GPU node"
    own = [
        f"{kernel} (only here)" if other.kernels and kernel not in other.kernels else kernel
        for kernel in side.kernels
    ]
    lists = {"engine": side.engines, "image": side.images, "kernels": own, "fallback": side.fallbacks}
    yield from ((label, "; ".join(values)) for label, values in lists.items() if values)
    if side.load_seconds is not None:
        yield "load", f"{side.load_seconds:g} s at the median"


def _row(node: OnNode) -> list[str]:
    loads = ", ".join("-" if seconds is None else f"{seconds:.0f} s" for seconds in node.load_seconds)
    return [node.name, *node.verdicts, "-" if node.distance is None else f"{node.distance:.2f}", loads]
