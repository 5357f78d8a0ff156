"""The wording of SGLang's log. Its lines have no level, and those of a traceback name no process."""

import re

from gpuvet.records.causes import Cause
from gpuvet_canary.engines.log import ANSWERED, NO_PROGRESS, Log
from gpuvet_canary.engines.symptoms import SYMPTOMS, Symptom
from gpuvet_canary.engines.trouble import Dialect

_DIALECT = Dialect(
    symptoms=(
        Symptom(
            r"memory capacity is unbalanced",
            Cause.GPU_BUSY,
            "something else holds the memory of some of the GPUs; find it with nvidia-smi on the node",
        ),
        Symptom(
            r"Not enough memory|leave no GPU memory for the KV cache",
            Cause.OUT_OF_MEMORY,
            "the weights leave no room for a KV cache; raise --mem-fraction-static, or use larger GPUs",
        ),
        *SYMPTOMS,
        Symptom(
            r"No accelerator|GPU memory values not found|nvidia-smi not found",
            Cause.NO_GPU,
            "the engine sees no GPU; check the driver and the container's runtime class",
        ),
        Symptom(
            r"is greater than the derived context_length|does not match the quantization",
            Cause.BAD_FLAGS,
            "a flag does not suit this model; correct the preset's args",
        ),
    ),
    dying=re.compile(r"\w hit an exception"),
    wrapper=re.compile(r"^EOFError|KeyboardInterrupt|scheduler died|Initialization failed|CancelledError"),
    survives=re.compile(r"Ignore import error"),
    child=re.compile(r"(?!)"),
)
_DEATH_NOTICE = re.compile(r"sigquit|scheduler is dead|Exit code", re.IGNORECASE)
_KERNEL = re.compile(
    r"Attention backend not specified\. Use (\w+) backend|Using ([\w -]{1,40}?) (?:as )?(?:\w+ )?backend\b"
)


class SglangLog(Log):
    title = "SGLang"
    _dialect = _DIALECT
    _prefix = re.compile(r"(?P<logged>\[\d{4}-[\d-]+ [\d:.]+[^\]]{0,60}\] ?)?(?:\[rank\d+\]: ?)?")
    _fallback = re.compile(r"does not have native support for FP[48] computation|lack of bfloat16 support")
    _wants_weights = re.compile(r"Load weight begin")
    _has_weights = re.compile(r"(?i)loading (?:safetensors|pt|shards)|Load weight end")

    def _note_evidence(self, message: str) -> None:
        if kernel := _KERNEL.match(message):
            self._note_kernel(kernel[1] or kernel[2])

    def _note_trouble(self, prefix: re.Match[str], message: str) -> None:
        if ANSWERED.match(message) or _DEATH_NOTICE.search(message):
            return
        if not prefix["logged"] or _DIALECT.dying.search(message):
            self._trouble.read("", message, is_logged=False)
            return
        self._trouble.read_warning(message)
        if not NO_PROGRESS.search(message):
            self._trouble.went_on("")
