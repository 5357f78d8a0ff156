"""The two ways in which gpuvet gives no answer. A "no" is a result, never an exception."""


class GpuvetError(Exception):
    """An error whose message is complete enough to show to a user."""


class BadInput(GpuvetError):
    """What the user gave is wrong, and trying again will not help."""


class CouldNotTell(GpuvetError):
    """Something that the answer depends on was out of reach."""
