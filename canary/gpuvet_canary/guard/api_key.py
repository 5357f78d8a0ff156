"""The engine's API key, which may change while the guard runs."""

from contextlib import suppress
from pathlib import Path

from gpuvet_canary.safe_log import SafeLog


class ApiKey:
    """An engine reads its key as it starts, so after a change of its Secret it may have either one."""

    def __init__(self, given: str | None, file: Path | None, log: SafeLog) -> None:
        self._file, self._log = file, log
        self._known = [given] if given else []
        self._read()

    @property
    def current(self) -> str | None:
        return next(iter(self._known), None)

    def turned_down(self) -> None:
        """Moves on to a new key in the file or, failing that, to the next one that has been seen."""
        self._known = self._known[1:] + self._known[:1]
        self._read()

    def _read(self) -> None:
        # An optional Secret need not exist.
        with suppress(OSError, UnicodeError):
            # llama.cpp's file has a key on each line.
            lines = self._file.read_text().splitlines() if self._file else []
            for key in map(str.strip, reversed(lines)):
                if key and key not in self._known and is_sendable(key):
                    self._log.hide(key)
                    self._known.insert(0, key)


def is_sendable(key: str) -> bool:
    return key.isascii() and key.isprintable()
