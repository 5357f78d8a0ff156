"""Keeping the guard's memory in the temp folder, which in a pod outlives the container."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from gpuvet.records.binding import digest
from gpuvet.records.guard import exam_of
from gpuvet_canary.guard.settings import GuardSettings
from gpuvet_canary.guard.state import Memory
from gpuvet_canary.safe_log import Sink


class Store:
    """A guard works without it, so nothing here raises."""

    def __init__(self, settings: GuardSettings, log: Sink) -> None:
        spec = settings.spec
        # A verdict answers one set of questions only.
        asked = digest([settings.url, settings.model, exam_of(spec), spec.args, spec.suite, os.getuid()])
        self._name = f"gpuvet-guard-{asked}.json"
        self._log = log
        self._saved: Memory | None = None

    def load(self) -> Memory | None:
        with suppress(OSError, ValueError):
            # Outside a pod, others can write to the folder too.
            if self._path().lstat().st_uid == os.getuid():
                return Memory.model_validate_json(self._path().read_bytes())
        return None

    def save(self, memory: Memory) -> None:
        if self._saved is not None and _lasting(memory) == _lasting(self._saved):
            return
        self._saved = memory
        try:
            with tempfile.TemporaryDirectory(prefix=".gpuvet-") as scratch:
                draft = Path(scratch, "draft")
                draft.touch(0o600)
                draft.write_text(memory.model_dump_json())
                draft.replace(self._path())
        except (OSError, ValueError) as error:
            self._log(f"cannot keep the verdict for a restart ({error}); mount a writable /tmp")
            # What it holds may be a pass that no longer stands.
            with suppress(OSError):
                self._path().unlink()

    def _path(self) -> Path:
        return Path(tempfile.gettempdir(), self._name)


def _lasting(memory: Memory) -> tuple[object, ...]:
    """All but the counters, which move with every request."""
    engine = memory.engine and (memory.engine.listeners, memory.engine.started)
    return engine, dict(memory) | {"engine": None}
