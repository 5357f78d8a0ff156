"""Reading vLLM's log: what it is doing, what it chose, and why it stopped. Its wording varies by version."""

import re

from gpuvet.base.text import shorten
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.result import Engine
from gpuvet_canary.engines.symptoms import SYMPTOMS, Symptom
from gpuvet_canary.engines.trouble import Dialect, Trouble

_DIALECT = Dialect(
    symptoms=(
        Symptom(
            r"is less than desired GPU memory utilization",
            Cause.GPU_BUSY,
            "something else holds the GPU's memory; free it, or lower --gpu-memory-utilization",
        ),
        Symptom(
            r"No available memory for the cache blocks|larger than the available KV cache"
            r"|larger than the maximum number of tokens that can be stored in KV cache",
            Cause.OUT_OF_MEMORY,
            "the KV cache does not fit; lower --max-model-len, or use more or larger GPUs",
        ),
        Symptom(
            r"is less than desired CPU memory",
            Cause.OUT_OF_MEMORY,
            "the host's memory ran out; raise the pod's memory, or use a larger node",
        ),
        *SYMPTOMS,
        Symptom(
            r"is greater than the derived max_model_len|must be divisible by tensor parallel size",
            Cause.BAD_FLAGS,
            "a flag does not suit this model; correct the preset's args",
        ),
    ),
    dying=re.compile(
        r"(?:EngineCore|WorkerProc) (?:failed|hit an exception|encountered a fatal error)|died unexpectedly"
    ),
    wrapper=re.compile(
        r"Engine core initialization failed|Engine process failed to start|WorkerProc initialization failed"
        r"|EngineDeadError|validation errors? for|Worker failed with error|failed to be inspected"
        r"|Error raised in subprocess|RuntimeError: cancelled|KeyboardInterrupt"
    ),
    survives=re.compile(
        r"Failed to (?:load|instantiate endpoint) plugin|Error saving model info cache|retrying \d+ of \d+"
        r"|Cannot use FA version|Failed to import Triton kernels|Error retrieving safetensors"
    ),
    child=re.compile(r"Worker|EngineCore|rank\d"),
)
_NO_PROGRESS = re.compile(r"shut(?:ting )?down|terminat|exit|abort|waiting for", re.IGNORECASE)
_ANSWERED = re.compile(r'INFO: .*" 200\b')

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PREFIX = re.compile(
    r"(?:\((?P<process>[^()]* pid=\d+)[^()]*\) ?)*(?:\[(?P<rank>rank\d+)\]: ?)?"
    r"(?:(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL) [\d-]+ [\d:.]+ \[?[\w./]+:\d+\] ?)?"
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
        self._trouble = Trouble(_DIALECT)

    def read(self, line: str) -> None:
        line = without_colour(line)
        prefix = _PREFIX.match(line)
        assert prefix
        message = line[prefix.end() :]
        if not message.strip():
            return
        self.last_line = shorten(message.strip(), _LINE_WIDTH)
        self._note_evidence(message)
        self._note_trouble(prefix["process"] or prefix["rank"] or "", prefix["level"], message)
        if _WANTS_WEIGHTS.search(message):
            self.fetching_weights = True
        elif _HAS_WEIGHTS.search(message):
            self.fetching_weights = False

    def forget_trouble(self) -> None:
        """Errors that the engine survived explain nothing that happens later."""
        self._trouble = Trouble(_DIALECT)

    def evidence(self) -> Engine:
        return Engine(version=self._version, kernels=self._kernels, fallbacks=self._fallbacks)

    def emulated(self) -> dict[str, str]:
        """The number formats that the engine says it does not compute in, each with the line that says so."""
        lines = (*filter(_UNPACKS_FP8.match, self._kernels), *self._fallbacks)
        return {name: line for name, sign in _EMULATED.items() for line in lines if sign.search(line)}

    def explain(self, event: str, otherwise: Cause) -> Undecided:
        """Give `event`, such as "vLLM exited with status 1", the best cause that the log holds."""
        if explained := self._trouble.explain(event, otherwise):
            return explained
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

    def _note_trouble(self, process: str, level: str | None, message: str) -> None:
        if level in ("ERROR", "CRITICAL"):
            self._trouble.read(process, message, is_logged=True)
        elif level == "WARNING":
            self._trouble.read_warning(message)
        elif level is None and not _ANSWERED.match(message):
            self._trouble.read(process, message, is_logged=False)
        elif level != "DEBUG" and not _NO_PROGRESS.search(message):
            self._trouble.went_on(process)


def without_colour(line: str) -> str:
    return _COLOUR.sub("", line)


def _with(kept: tuple[str, ...], item: str) -> tuple[str, ...]:
    item = shorten(item, _LINE_WIDTH)
    return kept if item in kept or len(kept) >= _MOST_KEPT else (*kept, item)
