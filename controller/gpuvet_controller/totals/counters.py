"""The counters and histograms: the runs and births since this replica began to lead, each counted once.

They are counted from the stored report and not from the plan: a plan whose write fails is made again, with
a new time. What a report holds when this replica first sees it was counted by an earlier leader.
"""

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import product
from typing import get_args

from prometheus_client import Counter, Histogram, Metric

from gpuvet.planner.node_view import NodeView
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import BirthOutcome, Entry, Report, Run
from gpuvet.records.result import Verdict
from gpuvet_controller.totals.metric_labels import PHASES, pool_of

_BUCKETS = (1, 5, 15, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200)
_LONGEST_PHASE_SECONDS = 86400
_EMPTY_POOL_SECONDS = 3600
"""An autoscaler deletes a failed node, so a pool's count must outlast its last one."""

_Series = set[tuple[str, ...]]


@dataclass(frozen=True, slots=True)
class _Seen:
    latest_run: float
    birth: datetime | None
    waiting_since: dict[str, float]


class Counters:
    def __init__(
        self, find_preset: Callable[[str], ResolvedPreset | None], clock: Callable[[], float]
    ) -> None:
        self._find_preset, self._clock = find_preset, clock
        self._lock = threading.Lock()
        self._seen: dict[str, _Seen] = {}
        self._last_birth: dict[str, float] = {}
        self._shown: dict[Counter | Histogram, _Series] = {}
        counter, histogram = (
            partial(Counter, registry=None),
            partial(Histogram, registry=None, buckets=_BUCKETS),
        )
        self._runs = counter("gpuvet_canary_runs_total", "Finished canaries.", ["preset", "verdict"])
        self._gpu_seconds = counter(
            "gpuvet_canary_gpu_seconds_total",
            "The time that canaries ran, times the GPUs that they held.",
            ["preset"],
        )
        self._births = counter(
            "gpuvet_births_total", "Nodes that were released from their startup taint.", ["pool", "outcome"]
        )
        self._phases = histogram(
            "gpuvet_canary_phase_duration_seconds",
            "The time that a canary spent in each phase.",
            ["preset", "phase"],
        )
        self._to_eligible = histogram(
            "gpuvet_time_to_eligible_seconds",
            "The time from a node's first waiting for a verdict to its pass.",
            ["preset"],
        )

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
                with self._lock:
                    self._births.labels(pool_of(view.node), birth.outcome).inc()
                    self._last_birth[pool_of(view.node)] = self._clock()
        latest = max((time for time, _, _ in runs), default=0)
        self._seen[view.node.name] = _Seen(
            max(latest, before.latest_run if before else 0),
            born,
            self._waits(stored, planned, before.waiting_since if before else {}),
        )

    def forget(self, node: str) -> None:
        self._seen.pop(node, None)

    def collect(self, presets: Collection[str], populated_pools: Iterable[str]) -> list[Metric]:
        with self._lock:
            since = self._clock() - _EMPTY_POOL_SECONDS
            self._last_birth = {pool: time for pool, time in self._last_birth.items() if time > since}
            pools = {*populated_pools, *self._last_birth}
            return [
                self._show(self._runs, set(product(presets, get_args(Verdict)))),
                self._show(self._gpu_seconds, set(product(presets))),
                self._show(self._births, set(product(pools, get_args(BirthOutcome)))),
                self._show(self._phases, set(product(presets, PHASES))),
                self._show(self._to_eligible, set(product(presets))),
            ]

    def _show(self, metric: Counter | Histogram, wanted: _Series) -> Metric:
        """Only those series. A new one is first shown as zero, since increase() cannot see a higher start."""
        known, self._shown[metric] = self._shown.get(metric, set()), wanted
        for series in wanted - known:
            metric.labels(*series)
        (family,) = metric.collect()
        samples, family.samples, ended = family.samples, [], set()
        for sample in samples:
            series = tuple(value for label, value in sample.labels.items() if label != "le")
            if series not in wanted:
                ended.add(series)
            elif not sample.name.endswith("_created"):
                # Queries name a bucket as le="60", which the library would write as "60.0".
                bound = {"le": sample.labels["le"].removesuffix(".0")} if "le" in sample.labels else {}
                family.add_sample(sample.name, sample.labels | bound, sample.value if series in known else 0)
        for series in ended:
            metric.remove(*series)
        return family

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
        if run.evidence.verdict == "pass" and waiting_since is not None:
            self._to_eligible.labels(name).observe(max(run.tested_at.timestamp() - waiting_since, 0))
        # A guard is no canary, and counts its own checks.
        if run.by_guard:
            return
        gpus = 0 if run.replica else run.holding.count if run.holding else self._gpus(name, entry)
        self._runs.labels(name, run.evidence.verdict).inc()
        for phase, seconds in run.evidence.seconds.items():
            # The canary's image wrote these figures, and one NaN would spoil a sum for good.
            if phase in PHASES and 0 <= seconds <= _LONGEST_PHASE_SECONDS:
                self._phases.labels(name, phase).observe(seconds)
                self._gpu_seconds.labels(name).inc(seconds * gpus)

    def _gpus(self, name: str, entry: Entry) -> int:
        preset = self._find_preset(name)
        return preset.spec.with_override(preset.override_for(entry.override)).gpus if preset else 0
