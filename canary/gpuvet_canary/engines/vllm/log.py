"""The layout of vLLM's log, which varies by version."""

import re

from gpuvet_canary.engines.log import ANSWERED, NO_PROGRESS, Log

_PREFIX = re.compile(
    r"(?:\((?P<process>[^()]* pid=\d+)[^()]*\) ?)*(?:\[(?P<rank>rank\d+)\]: ?)?"
    r"(?:(?P<level>DEBUG|INFO|WARNING|ERROR|CRITICAL) [\d-]+ [\d:.]+ \[?[\w./]+:\d+\] ?)?"
)
_VERSION = re.compile(r"(?:vLLM (?:API )?server version:? |LLM engine \(v)(\d[\w.+-]*)")
_KERNEL = re.compile(
    r"(?:Selected|Using) (\w+Kernel) for |Using ([\w. -]{1,40}?) (?:attention |MoE )?backend\b"
)
_TABLE_ROW = re.compile(r"\s*(\S[^|]*?) +\| +\d+ \| (\S[^|]*?) +\|")


class EngineLog(Log):
    title = "vLLM"
    _engine = "vllm"
    _prefix = _PREFIX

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
