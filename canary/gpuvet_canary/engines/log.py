"""Reading an engine's log: what it is doing, what it chose, and why it stopped."""

import re
from abc import ABC, abstractmethod

from gpuvet.base.text import shorten, without_colour
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.result import Engine
from gpuvet_canary.engines.trouble import Trouble
from gpuvet_canary.engines.wording import wording_of

NO_PROGRESS = re.compile(r"shut(?:ting )?down|terminat|exit|abort|waiting for", re.IGNORECASE)
ANSWERED = re.compile(r'INFO: .*" 200\b')

_EMULATED = {
    "fp4": re.compile(r"fp4", re.IGNORECASE),
    "fp8": re.compile(r"fp8", re.IGNORECASE),
    "bf16": re.compile(r"Falling back to torch|lack of bfloat16"),
}
# Only the kernel's name may show that FP8 weights are being unpacked.
_UNPACKS_FP8 = re.compile(r"(?=.*fp8).*(?:marlin|humming)", re.IGNORECASE)

_MOST_KEPT = 12
_LINE_WIDTH = 300


class Log(ABC):
    """Takes the log a line at a time, and keeps a bounded amount of it. Each engine adds its layout."""

    title: str
    _engine: str
    _prefix: re.Pattern[str]
    """Matches what comes before a message, which may be nothing."""

    def __init__(self) -> None:
        self.fetching_weights = False
        self.last_line = ""
        self._version: str | None = None
        self._kernels: tuple[str, ...] = ()
        self._fallbacks: tuple[str, ...] = ()
        self._wording = wording_of(self._engine)
        self._trouble = Trouble(self._wording)

    def read(self, line: str) -> None:
        line = without_colour(line)
        prefix = self._prefix.match(line)
        assert prefix
        message = line[prefix.end() :]
        if not message.strip():
            return
        self.last_line = shorten(message.strip(), _LINE_WIDTH)
        self._note_evidence(message)
        if self._wording.fallback.search(message):
            self._fallbacks = _with(self._fallbacks, message.strip())
        self._note_trouble(prefix, message)
        if self._wording.wants_weights.search(message):
            self.fetching_weights = True
        elif self._wording.has_weights.search(message):
            self.fetching_weights = False

    def forget_trouble(self) -> None:
        """Errors that the engine survived explain nothing that happens later."""
        self._trouble = Trouble(self._wording)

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

    @abstractmethod
    def _note_evidence(self, message: str) -> None: ...

    @abstractmethod
    def _note_trouble(self, prefix: re.Match[str], message: str) -> None: ...

    def _note_kernel(self, name: str) -> None:
        self._kernels = _with(self._kernels, name)


def _with(kept: tuple[str, ...], item: str) -> tuple[str, ...]:
    item = shorten(item, _LINE_WIDTH)
    return kept if item in kept or len(kept) >= _MOST_KEPT else (*kept, item)
