"""A candidate Preset beside the current one, node by node."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median
from typing import Literal

from pydantic import Field

from gpuvet.base.schema import Model
from gpuvet.base.text import counted, some
from gpuvet.records.report import Entry, Run
from gpuvet.records.result import distance, steps_of
from gpuvet_cli.fleet.overview import cell_of

_PASSES = ("eligible", "outlier", "light")
_LOSSES = ("failed", "refused")


class Side(Model):
    """What one Preset's latest runs say, over all the nodes that it selects."""

    name: str
    verdicts: dict[str, int]
    engines: tuple[str, ...]
    images: tuple[str, ...]
    kernels: tuple[str, ...]
    fallbacks: tuple[str, ...]
    load_seconds: float | None = Field(description="The median.")


class OnNode(Model):
    name: str
    verdicts: tuple[str, str]
    load_seconds: tuple[float | None, float | None]
    distance: float | None = Field(description="Between the two fingerprints, in nats a token.")
    limit: float | None = Field(description="How far apart healthy engines can be on the same weights.")
    reason: str | None = Field(description="Why the candidate is not eligible.")

    @property
    def is_loss(self) -> bool:
        current, candidate = self.verdicts
        return candidate == "failed" != current or (current in _PASSES and candidate in _LOSSES)

    @property
    def is_far(self) -> bool:
        return self.distance is not None and self.limit is not None and self.distance > self.limit


class Comparison(Model):
    answer: Literal["yes", "no", "unknown"]
    reason: str
    presets: tuple[Side, Side]
    nodes: tuple[OnNode, ...] = Field(description="Those that both select, the gravest first.")


def compare(current: str, candidate: str, nodes: Iterable[tuple[str, Mapping[str, Entry]]]) -> Comparison:
    """`nodes` has each node's name, and its entries by Preset."""
    tallies, shared = {current: _Tally(current), candidate: _Tally(candidate)}, []
    for name, entries in nodes:
        for preset in tallies.keys() & entries.keys():
            tallies[preset].add(entries[preset])
        if tallies.keys() <= entries.keys():
            shared.append(_on_node(name, entries[current], entries[candidate]))
    shared.sort(key=lambda n: (not n.is_loss, not n.is_far, n.verdicts[1] in _PASSES, n.name))
    answer, reason = _answer(current, candidate, shared)
    sides = tallies[current].side(), tallies[candidate].side()
    return Comparison(answer=answer, reason=reason, presets=sides, nodes=tuple(shared))


class _Tally:
    """It keeps no entry, since a large fleet's evidence takes gigabytes."""

    def __init__(self, name: str) -> None:
        self._name, self._words = name, Counter[str]()
        self._seen: set[tuple[str, str]] = set()
        self._loads: list[float] = []

    def add(self, entry: Entry) -> None:
        self._words[_word(entry)] += 1
        if run := _run(entry):
            self._seen.update(_facts(run))
            self._loads += filter(None, [run.evidence.seconds.get("load")])

    def side(self) -> Side:
        def seen(kind: str) -> tuple[str, ...]:
            return tuple(sorted(value for of, value in self._seen if of == kind))

        return Side(
            name=self._name,
            verdicts=dict(self._words),
            engines=seen("engine"),
            images=seen("image"),
            kernels=seen("kernel"),
            fallbacks=seen("fallback"),
            load_seconds=round(median(self._loads), 1) if self._loads else None,
        )


def _facts(run: Run) -> Iterator[tuple[str, str]]:
    engine = run.evidence.engine
    named = {"engine": engine.release, "image": run.tested_on.image}
    yield from ((kind, value) for kind, value in named.items() if value)
    yield from (("kernel", kernel) for kernel in engine.kernels)
    yield from (("fallback", fallback) for fallback in engine.fallbacks)


def _word(entry: Entry) -> str:
    return cell_of("", entry).word


def _run(entry: Entry) -> Run | None:
    """The whole run that speaks for the Preset as it is now. A stale one was of other settings."""
    if entry.stale or entry.state not in ("eligible", "failed") or not (run := entry.last_verdict):
        return None
    return (entry.last_whole or run) if run.is_light else run


def _on_node(name: str, current: Entry, candidate: Entry) -> OnNode:
    runs = _run(current), _run(candidate)
    one, other = (steps_of((run and run.evidence.sketch) or "") for run in runs)
    first, second = (run.evidence.seconds.get("load") if run else None for run in runs)
    return OnNode(
        name=name,
        verdicts=(_word(current), _word(candidate)),
        load_seconds=(first, second),
        distance=distance(one, other) if one and len(one) == len(other) else None,
        limit=max((run.evidence.tolerance for run in runs if run and run.evidence.tolerance), default=None),
        reason=None if _word(candidate) in _PASSES else candidate.reason,
    )


def _answer(
    current: str, candidate: str, nodes: Sequence[OnNode]
) -> tuple[Literal["yes", "no", "unknown"], str]:
    if not nodes:
        return "unknown", f"no node is selected by both {current} and {candidate}"
    if lost := [node.name for node in nodes if node.is_loss]:
        return "no", f"{candidate} does worse than {current} on {some(lost)}"
    if open_ := [node.name for node in nodes if node.verdicts[1] not in (*_PASSES, *_LOSSES)]:
        return "unknown", f"{candidate} has no verdict of its own yet on {some(open_)}"
    if not (passed := sum(node.verdicts[1] in _PASSES for node in nodes)):
        return "no", f"{candidate} passed on none of the nodes that both select"
    return "yes", f"{candidate} passed on {counted(passed, 'node')}, and does worse than {current} on none"
