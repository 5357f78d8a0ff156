"""Leader election on a Lease.

The official client's gives two leaders on a silent connection. Here a leader counts its term from before
each renewal was sent, and a watchdog gives up the term well before any other replica could take it.
"""

import contextlib
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable
from http import HTTPStatus

from gpuvet.base.background import start_thread
from gpuvet.base.schema import Json
from gpuvet.base.text import shorten
from gpuvet.kube import ApiError, Client
from gpuvet.kube.resources import LEASES
from gpuvet.objects.labels import CONTROLLER, TROUBLE

_log = logging.getLogger(__name__)
_TERM_SHARE = 2 / 3
TRIES_PER_LEASE = 6


class Election:
    def __init__(
        self, client: Client, namespace: str, seconds: int, trouble: Callable[[], str | None]
    ) -> None:
        """`client` should time out within a sixth of `seconds`. The Lease carries `trouble` to users."""
        self._trouble = trouble
        self.is_connected = False
        self._client, self._namespace, self._seconds = client, namespace, seconds
        self._identity = f"{os.environ.get('HOSTNAME') or socket.gethostname()}_{uuid.uuid4().hex[:8]}"
        self._term_ends = 0.0
        self._seen: tuple[object, float] = (None, 0.0)
        self._writing = threading.Lock()
        self._resigned = threading.Event()

    @property
    def leads(self) -> bool:
        return time.monotonic() < self._term_ends

    def win(self, stop: threading.Event) -> bool:
        """Wait until this replica leads, or is told to stop."""
        while not self._try():
            if stop.wait(self._seconds / TRIES_PER_LEASE / 2):
                return False
        return True

    def keep(self, on_loss: Callable[[], None]) -> None:
        def renew() -> None:
            while not self._resigned.wait(self._seconds / TRIES_PER_LEASE):
                self._try()

        def watch() -> None:
            while not self._resigned.wait(min(max(self._term_ends - time.monotonic(), 0), 1)):
                if not self.leads:
                    on_loss()
                    return

        start_thread("lease renewal", renew)
        start_thread("lease watchdog", watch)

    def resign(self) -> None:
        """Hand over at once, and not only when the Lease runs out."""
        self._resigned.set()
        with self._writing, contextlib.suppress(ApiError):
            self._term_ends = 0
            lease = self._client.get(LEASES, CONTROLLER, self._namespace)
            if lease and lease["spec"].get("holderIdentity") == self._identity:
                self._client.replace(LEASES, lease | {"spec": lease["spec"] | {"holderIdentity": None}})

    def _try(self) -> bool:
        started = time.monotonic()
        with self._writing:
            try:
                lease = self._client.get(LEASES, CONTROLLER, self._namespace)
                self.is_connected = True
                if self._resigned.is_set() or (lease and self._is_anothers(lease["spec"])):
                    self._term_ends = 0
                    return False
                self._write(lease)
            except ApiError as error:
                if error.status != HTTPStatus.CONFLICT:
                    self.is_connected = False
                    _log.warning("leader election: %s", error)
                return False
            self._term_ends = started + self._seconds * _TERM_SHARE
            return True

    def _is_anothers(self, spec: Json) -> bool:
        """Clocks differ, so a Lease has run out only when we have seen it unchanged for its duration."""
        holder = spec.get("holderIdentity")
        if self._seen[0] != (holder, spec.get("renewTime")):
            self._seen = (holder, spec.get("renewTime")), time.monotonic()
        is_live = time.monotonic() < self._seen[1] + spec.get("leaseDurationSeconds", self._seconds)
        return bool(holder and holder != self._identity and is_live)

    def _write(self, lease: Json | None) -> None:
        now = self._client.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": now}
        if lease:
            notes = {
                key: note for key, note in lease["metadata"].get("annotations", {}).items() if key != TROUBLE
            }
            notes |= {TROUBLE: shorten(trouble, 500)} if (trouble := self._trouble()) else {}
            metadata = lease["metadata"] | {"annotations": notes}
            self._client.replace(LEASES, lease | {"metadata": metadata, "spec": spec})
        else:
            self._client.create(
                LEASES, {"metadata": {"name": CONTROLLER, "namespace": self._namespace}, "spec": spec}
            )
