"""Released functions that gpuvet itself no longer calls. `_moved` keeps each under its old name."""

from gpuvet.engines.flags import Flags


def without_advice(problem: object) -> str:
    """What an error found, for a caller with another way out. Its own follows a semicolon."""
    return str(problem).partition(";")[0]


def size(flags: Flags, name: str) -> int:
    return flags.size(name)


def replica_gpus(flags: Flags) -> int:
    return flags.facts.parallelism.replica_gpus
