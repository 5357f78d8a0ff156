"""Released functions that gpuvet itself no longer calls. `_moved` keeps each under its old name."""


def without_advice(problem: object) -> str:
    """What an error found, for a caller with another way out. Its own follows a semicolon."""
    return str(problem).partition(";")[0]
