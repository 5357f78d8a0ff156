"""What other programs may import to run a canary. The rest of `gpuvet_canary` is internal."""

from gpuvet.records.order import Order
from gpuvet_canary.judge.reference import Reference, read_reference
from gpuvet_canary.run import run_canary

__all__ = ["Order", "Reference", "read_reference", "run_canary"]
