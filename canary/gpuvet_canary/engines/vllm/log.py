"""Reading vLLM's log: what it is doing, what it chose, and why it stopped. Its wording varies by version."""

import re
from dataclasses import dataclass

from gpuvet.base.text import shorten
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.result import Engine


@dataclass(frozen=True)
class _Symptom:
    pattern: str
    cause: Cause
    meaning: str


# The first that was seen wins, so a root cause comes before what it leads to.
_SYMPTOMS = (
    _Symptom(
        r"is less than desired GPU memory utilization|CUDA-capable device\(s\) is/are busy",
        Cause.GPU_BUSY,
        "something else holds the GPU's memory; free it, or lower --gpu-memory-utilization",
    ),
    _Symptom(
        r"No available memory for the cache blocks|larger than the available KV cache"
        r"|larger than the maximum number of tokens that can be stored in KV cache",
        Cause.OUT_OF_MEMORY,
        "the KV cache does not fit; lower --max-model-len, or use more or larger GPUs",
    ),
    _Symptom(
        r"CUDA out of memory|CUDA error: out of memory|OutOfMemoryError|is less than desired CPU memory",
        Cause.OUT_OF_MEMORY,
        "memory ran out; use more or larger GPUs, or a smaller checkpoint",
    ),
    _Symptom(
        r"The NVIDIA driver on your system is too old|CUDA driver version is insufficient",
        Cause.DRIVER_TOO_OLD,
        "the driver is too old for this image; upgrade it, or use an image built for an older CUDA",
    ),
    _Symptom(
        r"is not supported for the current GPU|Bfloat16 is only supported on GPUs"
        r"|no kernel image is available",
        Cause.UNSUPPORTED_GPU,
        "this build of vLLM cannot run the checkpoint on this GPU; use a newer GPU or another format",
    ),
    _Symptom(
        r"Failed to infer device type|No CUDA GPUs are available|Found no NVIDIA driver",
        Cause.NO_GPU,
        "vLLM sees no GPU; check the driver and the container's runtime class",
    ),
    _Symptom(
        r"Insufficient space in /dev/shm",
        Cause.SHARED_MEMORY,
        "/dev/shm is too small; mount a larger memory-backed volume there",
    ),
    _Symptom(r"No space left on device", Cause.DISK_FULL, "the disk is full; give the model cache more room"),
    _Symptom(
        r"GatedRepoError|trying to access a gated repo",
        Cause.ACCESS_DENIED,
        "the repository is gated; accept its terms and set HF_TOKEN",
    ),
    _Symptom(
        r"Invalid repository ID or local directory|RepositoryNotFoundError|RevisionNotFoundError"
        r"|is not a local folder and is not a valid model identifier|Cannot find any model weights",
        Cause.MODEL_NOT_FOUND,
        "the model was not found; check its name and revision, and HF_TOKEN if it is private",
    ),
    _Symptom(
        r"LocalEntryNotFoundError|OfflineModeIsEnabled|couldn't connect to 'http",
        Cause.DOWNLOAD_FAILED,
        "the model could not be downloaded; check the way to the Hub",
    ),
    _Symptom(
        r"error: (?:unrecognized arguments|argument |ambiguous option)",
        Cause.BAD_FLAGS,
        "vLLM rejected its flags; correct the preset's args",
    ),
)

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PREFIX = re.compile(
    r"(?:\([^()]* pid=\d+[^()]*\) ?)*(?:\[rank\d+\]: ?)?"
    r"(?:(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL) [\d-]+ [\d:.]+ \[?[\w./]+:\d+\] ?)?"
)
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception): \S|\s*Value error, ")
_WRAPPER = re.compile(
    r"Engine core initialization failed|Engine process failed to start|WorkerProc initialization failed"
    r"|EngineDeadError|validation errors? for"
)
_VERSION = re.compile(r"(?:vLLM (?:API )?server version:? |LLM engine \(v)(\d[\w.+-]*)")
_KERNEL = re.compile(
    r"(?:Selected|Using) (\w+Kernel) for |Using ([\w. -]{1,40}?) (?:attention |MoE )?backend\b"
)
_TABLE_ROW = re.compile(r"\s*(\S[^|]*?) +\| +\d+ \| (\S[^|]*?) +\|")
_FALLBACK = re.compile(
    r"does not have native support for FP[48] computation|to forbid this fallback"
    r"|Falling back to torch\.\w+ for compatibility"
)
_EMULATED = {
    "fp4": re.compile(r"fp4", re.IGNORECASE),
    "fp8": re.compile(r"fp8", re.IGNORECASE),
    "bf16": re.compile(r"Falling back to torch"),
}
# Since 0.35, only the kernel's name may show that FP8 weights are being unpacked.
_UNPACKS_FP8 = re.compile(r"(?=.*fp8).*(?:marlin|humming)", re.IGNORECASE)
_WANTS_WEIGHTS = re.compile(r"Starting to load model|Loading model from scratch")
_HAS_WEIGHTS = re.compile(
    r"Time spent downloading|Loading (?:safetensors|pt|np_cache) |Loading weights took|Model loading took"
)

_MOST_KEPT = 12
_LINE_WIDTH = 300


class EngineLog:
    """Takes the log a line at a time, and keeps a bounded amount of it."""

    def __init__(self) -> None:
        self.fetching_weights = False
        self.last_line = ""
        self._version: str | None = None
        self._kernels: tuple[str, ...] = ()
        self._fallbacks: tuple[str, ...] = ()
        self._symptoms: dict[_Symptom, str] = {}
        self._exception = ""

    def read(self, line: str) -> None:
        line = without_colour(line)
        prefix = _PREFIX.match(line)
        message = line[prefix.end() :] if prefix else line
        if not message.strip():
            return
        self.last_line = shorten(message.strip(), _LINE_WIDTH)
        self._note_evidence(message)
        # vLLM logs errors that it then recovers from as warnings.
        if not prefix or prefix["level"] not in ("DEBUG", "INFO", "WARNING"):
            self._note_trouble(message)
        if _WANTS_WEIGHTS.search(message):
            self.fetching_weights = True
        elif _HAS_WEIGHTS.search(message):
            self.fetching_weights = False

    def forget_trouble(self) -> None:
        """Errors that the engine survived explain nothing that happens later."""
        self._symptoms, self._exception = {}, ""

    def evidence(self) -> Engine:
        return Engine(version=self._version, kernels=self._kernels, fallbacks=self._fallbacks)

    def emulated(self) -> dict[str, str]:
        """The number formats that the engine says it does not compute in, each with the line that says so."""
        lines = (*filter(_UNPACKS_FP8.match, self._kernels), *self._fallbacks)
        return {name: line for name, sign in _EMULATED.items() for line in lines if sign.search(line)}

    def explain(self, event: str, otherwise: Cause) -> Undecided:
        """Give `event`, such as "vLLM exited with status 1", the best cause that the log holds."""
        for symptom in _SYMPTOMS:
            if line := self._symptoms.get(symptom):
                return Undecided(symptom.cause, f"{symptom.meaning}. {event}: {line}")
        if self._exception:
            return Undecided(otherwise, f"{event}: {self._exception}")
        return Undecided(otherwise, f"{event}; it last logged: {self.last_line}" if self.last_line else event)

    def _note_evidence(self, message: str) -> None:
        if version := _VERSION.search(message):
            self._version = version[1]
        if row := _TABLE_ROW.match(message):
            self._kernels = _with(self._kernels, f"{row[1]}: {row[2]}")
        elif kernel := _KERNEL.match(message):
            self._kernels = _with(self._kernels, kernel[1] or kernel[2])
        if _FALLBACK.search(message):
            self._fallbacks = _with(self._fallbacks, message.strip())

    def _note_trouble(self, message: str) -> None:
        for symptom in _SYMPTOMS:
            # The last mention is the exception itself; earlier ones are the source lines of its traceback.
            if re.search(symptom.pattern, message):
                self._symptoms[symptom] = self.last_line
        if not self._exception and _EXCEPTION.match(message) and not _WRAPPER.search(message):
            self._exception = self.last_line


def without_colour(line: str) -> str:
    return _COLOUR.sub("", line)


def _with(kept: tuple[str, ...], item: str) -> tuple[str, ...]:
    item = shorten(item, _LINE_WIDTH)
    return kept if item in kept or len(kept) >= _MOST_KEPT else (*kept, item)
