"""Threads that drain a work queue, trying a name again when its work fails."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, wait
from http import HTTPStatus

from gpuvet.base.background import start_thread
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
        self._count = count
        self._running: list[Future[None]] = []

    def start(self) -> None:
        self._running = [start_thread("worker", self._run) for _ in range(self._count)]

    def stop(self, seconds: float) -> None:
        """Let the work in hand finish."""
        self._queue.close()
        wait(self._running, seconds)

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
