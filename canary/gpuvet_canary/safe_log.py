"""The one way out for text: nothing reaches a terminal or a log with a secret or a control code in it."""

import threading
from collections.abc import Callable
from contextlib import suppress

from gpuvet.base.text import printable
from gpuvet.engines.redact import Redactor

Sink = Callable[[str], None]


class SafeLog:
    def __init__(self, redactor: Redactor, progress: Sink, transcript: Sink | None) -> None:
        self._redactors = [redactor]
        self._progress = progress
        self._transcript = transcript
        self._lock = threading.Lock()

    def clean(self, text: str) -> str:
        for redactor in self._redactors:
            text = redactor.redact(text)
        return printable(text)

    def hide(self, secret: str) -> None:
        """For one that became known after the start."""
        self._redactors.append(Redactor({"KEY": secret}, []))

    def progress(self, line: str) -> None:
        self._write(self._progress, line)

    def record(self, line: str) -> None:
        if self._transcript:
            self._write(self._transcript, line)

    def _write(self, sink: Sink, line: str) -> None:
        # A reader that has gone away must not stall the engine or cost the verdict.
        with self._lock, suppress(OSError):
            sink(self.clean(line))
