"""The two ways in which gpuvet gives no answer. A "no" is a result, never an exception."""


class GpuvetError(Exception):
    """An error whose message is complete enough to show to a user: the `problem`, and then any `fix`."""

    cause: str = "InternalError"
    """A code from `gpuvet.records.causes`. Logic reads this, and never the message."""
    source: str | None
    """The file or object that the message names as the origin, if it names one."""

    def __init__(
        self, problem: str, *, fix: str | None = None, cause: str | None = None, source: str | None = None
    ) -> None:
        super().__init__(f"{problem}; {fix}" if fix else problem)
        self.problem, self.fix = problem, fix
        self.cause = cause or self.cause
        self.source = source


class BadInput(GpuvetError):
    """What the user gave is wrong, and trying again will not help."""

    cause = "BadInput"


class CouldNotTell(GpuvetError):
    """Something that the answer depends on was out of reach."""

    cause = "OutOfReach"
