"""Counting runs and births, each once.

They are counted from the stored report and not from the plan: a plan whose write fails is made again, with
a new time. What a report holds when this replica first sees it was counted by an earlier leader.
"""

import copy
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from gpuvet.planner.node_view import NodeView
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import Entry, Report, Run
from gpuvet_controller.totals.metric_labels import PHASES, pool_of

_LONGEST_PHASE_SECONDS = 86400
_EMPTY_POOL_SECONDS = 3600
"""An autoscaler deletes a failed node, so a pool's count must outlast its last one."""


@dataclass
class Durations:
    BOUNDS = (1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, float("inf"))

    at_most: Counter[float] = field(default_factory=Counter)
    total: float = 0

    def add(self, seconds: float) -> None:
        self.at_most.update(bound for bound in self.BOUNDS if seconds <= bound)
        self.total += seconds


@dataclass
class PresetTally:
    verdicts: Counter[str] = field(default_factory=Counter)
    phases: dict[str, Durations] = field(default_factory=lambda: {phase: Durations() for phase in PHASES})
    gpu_seconds: float = 0
    to_eligible: Durations = field(default_factory=Durations)


@dataclass
class PoolTally:
    outcomes: Counter[str] = field(default_factory=Counter)
    latest: float = 0


@dataclass(frozen=True, slots=True)
class _Seen:
    latest_run: float
    birth: datetime | None
    waiting_since: dict[str, float]


class Ledger:
    def __init__(
        self, find_preset: Callable[[str], ResolvedPreset | None], clock: Callable[[], float]
    ) -> None:
        self._find_preset, self._clock = find_preset, clock
        self._lock = threading.Lock()
        self._seen: dict[str, _Seen] = {}
        self._presets: dict[str, PresetTally] = {}
        self._pools: dict[str, PoolTally] = {}
        self._published: dict[str, set[str]] = defaultdict(set)

    def observe(self, view: NodeView, planned: Report) -> None:
        stored, before = view.report or Report(), self._seen.get(view.node.name)
        runs = [
            (run.tested_at.timestamp(), name, run)
            for name, entry in stored.presets.items()
            for run in (entry.last_verdict, entry.last_error)
            if run
        ]
        birth = stored.birth
        born = birth.held_since if birth and birth.outcome else None
        if before:
            for time, name, run in runs:
                if time > before.latest_run:
                    self._count_run(name, stored.presets[name], run, before.waiting_since.get(name))
            if birth and birth.outcome and born != before.birth:
                self._count_birth(pool_of(view.node), birth.outcome)
        latest = max((time for time, _, _ in runs), default=0)
        self._seen[view.node.name] = _Seen(
            max(latest, before.latest_run if before else 0),
            born,
            self._waits(stored, planned, before.waiting_since if before else {}),
        )

    def forget(self, node: str) -> None:
        self._seen.pop(node, None)

    def publish_presets(self, presets: Collection[str]) -> dict[str, PresetTally]:
        with self._lock:
            self._presets = {name: self._presets.get(name) or PresetTally() for name in presets}
            known = self._published_before("presets", presets)
            return {
                name: copy.deepcopy(self._presets[name]) if name in known else PresetTally()
                for name in presets
            }

    def publish_pools(self, populated: Iterable[str]) -> dict[str, PoolTally]:
        with self._lock:
            since = self._clock() - _EMPTY_POOL_SECONDS
            pools = {*populated, *(name for name, tally in self._pools.items() if tally.latest > since)}
            self._pools = {name: self._pools.get(name) or PoolTally() for name in pools}
            known = self._published_before("pools", pools)
            return {
                name: copy.deepcopy(self._pools[name]) if name in known else PoolTally() for name in pools
            }

    def _published_before(self, kind: str, names: Iterable[str]) -> set[str]:
        """The others are shown as zero once, since increase() cannot see a counter that starts higher."""
        known, self._published[kind] = self._published[kind], set(names)
        return known

    def _waits(self, stored: Report, planned: Report, earlier: dict[str, float]) -> dict[str, float]:
        birth = planned.birth
        start = birth.held_since.timestamp() if birth and not birth.outcome else self._clock()
        return {
            name: earlier.get(name, start)
            for report in (planned, stored)
            for name, entry in report.presets.items()
            if entry.state in ("pending", "error")
        }

    def _count_run(self, name: str, entry: Entry, run: Run, waiting_since: float | None) -> None:
        gpus = 0 if run.replica else run.holding.count if run.holding else self._gpus(name, entry)
        with self._lock:
            tally = self._presets.setdefault(name, PresetTally())
            # A guard is no canary, and counts its own checks.
            tally.verdicts[run.evidence.verdict] += not run.by_guard
            for phase, seconds in () if run.by_guard else run.evidence.seconds.items():
                # The canary's image wrote these figures, and one NaN would spoil a sum for good.
                if phase in PHASES and 0 <= seconds <= _LONGEST_PHASE_SECONDS:
                    tally.phases[phase].add(seconds)
                    tally.gpu_seconds += seconds * gpus
            if run.evidence.verdict == "pass" and waiting_since is not None:
                tally.to_eligible.add(max(run.tested_at.timestamp() - waiting_since, 0))

    def _gpus(self, name: str, entry: Entry) -> int:
        if (preset := self._find_preset(name)) is None:
            return 0
        override = next((o for o in preset.spec.overrides if o.class_ == entry.override), None)
        return preset.spec.with_override(override).gpus

    def _count_birth(self, pool: str, outcome: str) -> None:
        with self._lock:
            tally = self._pools.setdefault(pool, PoolTally())
            tally.outcomes[outcome] += 1
            tally.latest = self._clock()
