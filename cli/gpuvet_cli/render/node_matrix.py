"""Nodes by Presets for a terminal, in the most detailed of three layouts that fits."""

from collections.abc import Sequence

from gpuvet.base.text import counted
from gpuvet_cli.fleet.grouping import gravity, like_nodes, summary
from gpuvet_cli.fleet.overview import NodeRow, Overview
from gpuvet_cli.render.page import Page

MOST_NODES_ONE_BY_ONE = 20
_MOST_GROUPS = 6
_HEADINGS = ("NODE", "GPUS", "DRIVER", "CLAIM")

_Groups = Sequence[Sequence[NodeRow]]


def write_nodes(page: Page, overview: Overview, in_full: bool) -> None:
    each_alone = in_full or len(overview.nodes) <= MOST_NODES_ONE_BY_ONE
    groups = like_nodes(overview, each_alone=each_alone)
    words = [{cell.preset: cell.word for cell in group[0].cells} for group in groups]
    matrix = [[*_HEADINGS, *overview.presets]]
    for group, states in zip(groups, words, strict=True):
        matrix.append([*_start(group), *(states.get(name, "-") for name in overview.presets)])
    is_few = len(groups) <= MOST_NODES_ONE_BY_ONE
    page.gap()
    if page.fits(matrix) and (each_alone or is_few):
        page.table(matrix)
    elif is_few:
        _write_numbered(page, groups)
        _write_by_preset(page, overview.presets, words)
    else:
        _write_summaries(page, like_nodes(overview, each_alone=each_alone, coarse=True), each_alone)


def _write_numbered(page: Page, groups: _Groups) -> None:
    starts = map(_start, groups)
    rows = [[f"{number:>2} {name}", *facts] for number, (name, *facts) in enumerate(starts, 1)]
    page.table([[f" # {_HEADINGS[0]}", *_HEADINGS[1:]], *rows])


def _write_by_preset(page: Page, presets: Sequence[str], words: Sequence[dict[str, str]]) -> None:
    """A Preset's name is too long to head a column, and a node's number is not."""
    if not presets:
        return
    rows = [["PRESET", " ".join(f"{number:>2}" for number in range(1, len(words) + 1))]]
    rows += [[name, " ".join(f"{_brief(node.get(name, '-')):>2}" for node in words)] for name in presets]
    page.gap()
    page.table(rows)
    used = sorted({word for node in words for word in node.values()}, key=gravity)
    page.text("; ".join(f"{_brief(word)} = {word}" for word in used))


def _brief(word: str) -> str:
    return "ok" if word == "eligible" else word[0].upper()


def _write_summaries(page: Page, groups: _Groups, in_full: bool) -> None:
    # The gravest say what is wrong, and the largest what is usual.
    kept = groups if in_full else [*groups[:_MOST_GROUPS], *sorted(groups, key=len)[-_MOST_GROUPS:]]
    names = {group[0].name for group in kept}
    rows = [
        [*_start(group), summary([cell.word for cell in group[0].cells]) or "-"]
        for group in groups
        if group[0].name in names
    ]
    if page.fits(table := [[*_HEADINGS, "PRESETS"], *rows]):
        page.table(table)
    else:
        page.text("NODES")
        for title, hardware, driver, claim, states in rows:
            page.text(title)
            page.text(f"{hardware}, driver {driver}, {claim}: {states}", 2)
    if left_out := sum(len(group) for group in groups if group[0].name not in names):
        page.text(f"And {counted(left_out, 'more node')}. See --all or the filters.")


def _start(group: Sequence[NodeRow]) -> list[str]:
    node, more = group[0], f" +{len(group) - 1:,} alike" if len(group) > 1 else ""
    return [f"{node.name}{more}{' (held)' if node.is_held else ''}", node.gpus, node.driver, node.claim]
