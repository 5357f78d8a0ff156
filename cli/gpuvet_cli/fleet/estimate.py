"""What it costs to test a model on a number of nodes, beyond starting the replicas that serve it."""

import math
from collections.abc import Iterator
from datetime import timedelta

from gpuvet.base.schema import Model

_START_SECONDS, _LOAD_SECONDS_PER_GIB, _PROBE_SECONDS = 60, 2, 30
_EVERY_GPU = ", to test every one. The first engine runs before the rest, so there are two rounds."


class Expense(Model):
    gpu_hours: float
    elapsed_seconds: int
    download_gib: float


class Estimate(Model):
    nodes: int
    by_job: Expense
    by_replica: Expense
    assumptions: tuple[str, ...]


def estimate(
    weights_gib: float, gpus: int, node_gpus: int | None, nodes: int, concurrent: int, mib_per_second: float
) -> Estimate:
    download = weights_gib * 1024 / mib_per_second
    load = _START_SECONDS + _LOAD_SECONDS_PER_GIB * weights_gib
    held = max(gpus, node_gpus or 0)
    job = download + (load + _PROBE_SECONDS) * (2 if held >= 2 * gpus else 1)
    return Estimate(
        nodes=nodes,
        by_job=Expense(
            gpu_hours=round(nodes * held * job / 3600, 2),
            elapsed_seconds=round(math.ceil(nodes / concurrent) * job),
            download_gib=round(nodes * weights_gib, 1),
        ),
        by_replica=Expense(
            gpu_hours=round(nodes * gpus * _PROBE_SECONDS / 3600, 2),
            elapsed_seconds=_PROBE_SECONDS,
            download_gib=0,
        ),
        assumptions=(
            f"Each Job downloads {weights_gib:.1f} GiB at {mib_per_second:g} MiB/s. The chart's canary.cache "
            "makes that one download in all.",
            f"A load takes {_START_SECONDS} s and {_LOAD_SECONDS_PER_GIB} s a GiB, and the probes take "
            f"{_PROBE_SECONDS} s. These were not measured on a GPU, and the image's pull is left out.",
            f"{concurrent} Jobs run at once, and each holds {held} of its node's GPUs"
            + (_EVERY_GPU if held >= 2 * gpus else "."),
            "One replica starts on each node, all at once. Its own download and load are not counted.",
        ),
    )


def describe(estimate: Estimate) -> Iterator[str]:
    yield ""
    yield f"{f'To test {estimate.nodes:,} nodes':<24}{'GPU-hours':>12}{'Elapsed':>20}{'Download':>16}"
    for way, cost in (("by a canary Job", estimate.by_job), ("by a replica's guard", estimate.by_replica)):
        elapsed = timedelta(seconds=cost.elapsed_seconds)
        yield f"  {way:<22}{cost.gpu_hours:>12,.1f}{elapsed!s:>20}{cost.download_gib:>12,.0f} GiB"
    yield from ("", "This assumes:", *(f"- {assumption}" for assumption in estimate.assumptions))
