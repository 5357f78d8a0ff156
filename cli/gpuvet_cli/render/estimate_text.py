"""`gpuvet fit --estimate` as text."""

from collections.abc import Iterator
from datetime import timedelta

from gpuvet_cli.fleet.estimate import Estimate


def describe(estimate: Estimate) -> Iterator[str]:
    yield ""
    yield f"{f'To test {estimate.nodes:,} nodes':<24}{'GPU-hours':>12}{'Elapsed':>20}{'Download':>16}"
    for way, cost in (("by a canary Job", estimate.by_job), ("by a replica's guard", estimate.by_replica)):
        elapsed = timedelta(seconds=cost.elapsed_seconds)
        yield f"  {way:<22}{cost.gpu_hours:>12,.1f}{elapsed!s:>20}{cost.download_gib:>12,.0f} GiB"
    yield from ("", "This assumes:", *(f"- {assumption}" for assumption in estimate.assumptions))
