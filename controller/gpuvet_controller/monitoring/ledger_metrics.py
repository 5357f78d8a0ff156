"""The counters and histograms: what has happened since this replica began to lead."""

from collections.abc import Iterator, Mapping, Sequence
from typing import get_args

from prometheus_client.core import HistogramMetricFamily, Metric

from gpuvet.records.report import BirthOutcome
from gpuvet.records.result import Verdict
from gpuvet_controller.monitoring.exposition import Family
from gpuvet_controller.totals.counters import Durations, PoolTally, PresetTally


def ledger_families(
    presets: Mapping[str, PresetTally], pools: Mapping[str, PoolTally]
) -> Iterator[Family | Metric]:
    yield Family(
        "gpuvet_canary_runs_total",
        "Finished canaries.",
        (
            ({"preset": preset, "verdict": verdict}, tally.verdicts[verdict])
            for preset, tally in presets.items()
            for verdict in get_args(Verdict)
        ),
        "counter",
    )
    yield Family(
        "gpuvet_canary_gpu_seconds_total",
        "The time that canaries ran, times the GPUs that they held.",
        (({"preset": preset}, tally.gpu_seconds) for preset, tally in presets.items()),
        "counter",
    )
    yield Family(
        "gpuvet_births_total",
        "Nodes that were released from their startup taint.",
        (
            ({"pool": pool, "outcome": outcome}, tally.outcomes[outcome])
            for pool, tally in pools.items()
            for outcome in get_args(BirthOutcome)
        ),
        "counter",
    )
    yield _histogram(
        "gpuvet_canary_phase_duration_seconds",
        "The time that a canary spent in each phase.",
        ("preset", "phase"),
        {(name, phase): spent for name, tally in presets.items() for phase, spent in tally.phases.items()},
    )
    yield _histogram(
        "gpuvet_time_to_eligible_seconds",
        "The time from a node's first waiting for a verdict to its pass.",
        ("preset",),
        {(name,): tally.to_eligible for name, tally in presets.items()},
    )


def _histogram(
    name: str, meaning: str, labels: Sequence[str], series: Mapping[tuple[str, ...], Durations]
) -> Metric:
    family = HistogramMetricFamily(name, meaning, labels=labels)
    for values, durations in series.items():
        buckets = [
            (f"{bound:g}".replace("inf", "+Inf"), durations.at_most[bound]) for bound in Durations.BOUNDS
        ]
        family.add_metric(values, buckets, durations.total)
    return family
