"""Threads that drain a work queue, trying a name again when its work fails."""

import logging
import threading
from collections.abc import Callable
from http import HTTPStatus

from gpuvet.kube import ApiError
from gpuvet_controller.runtime.queue import WorkQueue

_log = logging.getLogger(__name__)
_FIRST_RETRY_SECONDS = 0.1
_LONGEST_RETRY_SECONDS = 30.0


class Workers:
    def __init__(self, queue: WorkQueue, work: Callable[[str], None], count: int) -> None:
        self.failures = 0
        self._queue, self._work = queue, work
        self._delays: dict[str, float] = {}
        self._threads = [threading.Thread(target=self._run, daemon=True) for _ in range(count)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self, seconds: float) -> None:
        """Let the work in hand finish."""
        self._queue.close()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(seconds / len(self._threads))

    def _run(self) -> None:
        while (name := self._queue.take()) is not None:
            try:
                self._work(name)
                self._delays.pop(name, None)
            except Exception as error:
                self._retry(name, error)
            finally:
                self._queue.done(name)

    def _retry(self, name: str, error: Exception) -> None:
        # Losing a race for an object is routine.
        if not (isinstance(error, ApiError) and error.status == HTTPStatus.CONFLICT):
            self.failures += 1
            _log.warning("%s: %s", name, error, exc_info=not isinstance(error, ApiError))
        delay = self._delays.get(name, _FIRST_RETRY_SECONDS)
        self._delays[name] = min(delay * 2, _LONGEST_RETRY_SECONDS)
        self._queue.add_after(name, delay)
