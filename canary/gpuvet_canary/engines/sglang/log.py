"""The layout of SGLang's log. Its lines have no level, and those of a traceback name no process."""

import re

from gpuvet_canary.engines.log import ANSWERED, NO_PROGRESS, Log

_DEATH_NOTICE = re.compile(r"sigquit|scheduler is dead|Exit code", re.IGNORECASE)
_KERNEL = re.compile(
    r"Attention backend not specified\. Use (\w+) backend|Using ([\w -]{1,40}?) (?:as )?(?:\w+ )?backend\b"
)


class SglangLog(Log):
    title = "SGLang"
    _engine = "sglang"
    _prefix = re.compile(r"(?P<logged>\[\d{4}-[\d-]+ [\d:.]+[^\]]{0,60}\] ?)?(?:\[rank\d+\]: ?)?")

    def _note_evidence(self, message: str) -> None:
        if kernel := _KERNEL.match(message):
            self._note_kernel(kernel[1] or kernel[2])

    def _note_trouble(self, prefix: re.Match[str], message: str) -> None:
        if ANSWERED.match(message) or _DEATH_NOTICE.search(message):
            return
        if not prefix["logged"] or self._wording.dying.search(message):
            self._trouble.read("", message, is_logged=False)
            return
        self._trouble.read_warning(message)
        if not NO_PROGRESS.search(message):
            self._trouble.went_on("")
