"""Like problems and like nodes put together, the gravest first, so that a large fleet fits a screen."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuvet_cli.fleet.overview import OF_THE_NODE, Cell, NodeRow, Overview
from gpuvet_cli.fleet.replicas import faults_of

GRAVITY = (
    "failed",
    "failing",
    "drift",
    "mismatch",
    "error",
    "unknown",
    "allowed",
    "outlier",
    "stale",
    "held",
    "pending",
    "refused",
    "light",
)

_HELD = "the startup taint keeps pods off until the Presets that its pool labelled eligible are judged"


@dataclass(frozen=True)
class Problem:
    word: str
    """One of GRAVITY."""
    cause: str | None
    reason: str
    """As given for the first preset on the first node."""
    presets: Sequence[str]
    nodes: Sequence[str]
    varies: bool = False
    """Whether the others word it differently."""
    pods: Sequence[str] = ()
    """The replicas that have it, where it is theirs and not the nodes'."""


def gravity(word: str) -> int:
    return GRAVITY.index(word) if word in GRAVITY else len(GRAVITY)


def summary(words: Sequence[str]) -> str:
    counts = Counter(words)
    return ", ".join(f"{counts[word]:,} {word}" for word in sorted(counts, key=gravity))


def gist(cell: Cell) -> tuple[str, str | None, str]:
    """Equal for verdicts that differ only in names, figures or what the model wrote."""
    if cell.word == "refused":
        # Its reason is the same wherever the need and the hardware are.
        return cell.word, cell.cause, cell.reason.removeprefix(cell.preset)
    return cell.word, cell.cause, cell.detail or cell.wait or ""


def problems(overview: Overview, *, coarse: bool = False) -> list[Problem]:
    """Presets share a problem where it is on the same nodes or, with `coarse`, on any."""
    found = [*_of_nodes(overview), *_of_replicas(overview), *_of_verdicts(overview, coarse)]
    return sorted(found, key=lambda problem: (gravity(problem.word), -len(problem.nodes), problem.presets))


def _of_nodes(overview: Overview) -> Iterator[Problem]:
    groups = defaultdict(list)
    for node in overview.nodes:
        if node.claim_problem:
            groups[node.claim, node.claim_problem].append(node.name)
        if node.is_held:
            groups["held", _HELD].append(node.name)
    return (Problem(word, None, reason, (), nodes) for (word, reason), nodes in groups.items())


def _of_replicas(overview: Overview) -> Iterator[Problem]:
    groups = defaultdict(list)
    for row in overview.replicas():
        for word, reason in faults_of(row.status).items():
            alike = (row.status.cause, "") if word == "failing" else (None, reason)
            groups[word, row.preset, alike].append((row.node, row.status.pod, reason))
    for (word, preset, (cause, _)), members in groups.items():
        nodes, pods, reasons = (list(dict.fromkeys(column)) for column in zip(*members, strict=True))
        yield Problem(word, cause, reasons[0], [preset], nodes, len(reasons) > 1, pods)


def _of_verdicts(overview: Overview, coarse: bool) -> Iterator[Problem]:
    by_preset, placed = defaultdict(list), overview.expected_refusals()
    for node in overview.nodes:
        for cell in node.cells:
            is_told = node.claim_problem and (cell.cause or cell.wait) in OF_THE_NODE
            is_unused = cell.is_vacant and not cell.needs_revert
            is_expected = cell.is_misfit and cell.preset in placed and not cell.needs_revert
            if cell.word not in ("eligible", "light") and not (is_told or is_unused or is_expected):
                by_preset[cell.preset, gist(cell)].append((node.name, cell))
    merged: dict[object, list[tuple[str, Cell]]] = defaultdict(list)
    for (_, alike), members in sorted(by_preset.items(), key=lambda item: item[0][0]):
        merged[alike, () if coarse else tuple(name for name, _ in members)] += members
    for members in merged.values():
        first, presets = members[0][1], sorted({cell.preset for _, cell in members})
        nodes = list(dict.fromkeys(name for name, _ in members))
        varies = any(cell.reason != first.reason for _, cell in members)
        yield Problem(first.word, first.code, first.reason, presets, nodes, varies)


def like_nodes(overview: Overview, *, each_alone: bool, coarse: bool = False) -> list[list[NodeRow]]:
    """With `coarse`, it does not matter which preset is in which state."""
    groups: dict[object, list[NodeRow]] = defaultdict(list)
    for node in overview.nodes:
        words = tuple(sorted(("" if coarse else cell.preset, cell.word) for cell in node.cells))
        kind = node.gpus, node.driver, node.claim, node.is_held, words
        groups[node.name if each_alone else kind].append(node)
    return sorted(groups.values(), key=lambda group: (_gravest(group[0]), -len(group)))


def _gravest(node: NodeRow) -> int:
    return min(
        map(gravity, (node.claim, "held" if node.is_held else "", *(cell.word for cell in node.cells)))
    )
