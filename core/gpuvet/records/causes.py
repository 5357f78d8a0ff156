"""The words for why a canary did not pass. They become metric labels, so they are few."""

from enum import StrEnum

from gpuvet.base.errors import CouldNotTell


class Cause(StrEnum):
    # The verdict is `fail`.
    GIBBERISH = "Gibberish"
    WRONG_ANSWER = "WrongAnswer"
    NOT_A_NUMBER = "NotANumber"
    ARITHMETIC = "WrongArithmetic"
    INCONSISTENT = "Inconsistent"
    FINGERPRINT = "FingerprintMismatch"

    # The verdict is `error`.
    MODEL_NOT_FOUND = "ModelNotFound"
    ACCESS_DENIED = "AccessDenied"
    DOWNLOAD_FAILED = "DownloadFailed"
    DISK_FULL = "DiskFull"
    GPU_BUSY = "GpuBusy"
    OUT_OF_MEMORY = "OutOfMemory"
    SHARED_MEMORY = "SharedMemoryTooSmall"
    UNSUPPORTED_GPU = "UnsupportedGpu"
    DRIVER_TOO_OLD = "DriverTooOld"
    NO_GPU = "NoGpu"
    BAD_FLAGS = "BadFlags"
    ENGINE_MISSING = "EngineMissing"
    ENGINE_DIED = "EngineDied"
    UNREACHABLE = "Unreachable"
    SERVER_ERROR = "ServerError"
    TIMEOUT = "Timeout"
    INCONCLUSIVE = "Inconclusive"
    INTERRUPTED = "Interrupted"
    BAD_INPUT = "BadInput"
    INTERNAL_ERROR = "InternalError"


class Undecided(CouldNotTell):
    """The run ended in a way that says nothing about the node's answers."""

    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
