"""The wording of vLLM's log, which varies by version."""

import re

from gpuvet.records.causes import Cause
from gpuvet_canary.engines.log import ANSWERED, NO_PROGRESS, Log
from gpuvet_canary.engines.symptoms import SYMPTOMS, Symptom
from gpuvet_canary.engines.trouble import Dialect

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
_WANTS_WEIGHTS = re.compile(r"Starting to load model|Loading model from scratch")
_HAS_WEIGHTS = re.compile(
    r"Time spent downloading|Loading (?:safetensors|pt|np_cache) |Loading weights took|Model loading took"
)


class EngineLog(Log):
    title = "vLLM"
    _dialect, _prefix, _fallback = _DIALECT, _PREFIX, _FALLBACK
    _wants_weights, _has_weights = _WANTS_WEIGHTS, _HAS_WEIGHTS

    def _note_evidence(self, message: str) -> None:
        if version := _VERSION.search(message):
            self._version = version[1]
        if row := _TABLE_ROW.match(message):
            self._note_kernel(f"{row[1]}: {row[2]}")
        elif kernel := _KERNEL.match(message):
            self._note_kernel(kernel[1] or kernel[2])

    def _note_trouble(self, prefix: re.Match[str], message: str) -> None:
        process, level = prefix["process"] or prefix["rank"] or "", prefix["level"]
        if level in ("ERROR", "CRITICAL"):
            self._trouble.read(process, message, is_logged=True)
        elif level == "WARNING":
            self._trouble.read_warning(message)
        elif level is None and not ANSWERED.match(message):
            self._trouble.read(process, message, is_logged=False)
        elif level != "DEBUG" and not NO_PROGRESS.search(message):
            self._trouble.went_on(process)
