"""Looking at an engine without making it compute.

Containers of a pod share their network, so the kernel's table names the engine's listening socket. That tells
a restart however quick it was, costs the engine nothing, and is as readable under overload as at rest.
"""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from itertools import islice, takewhile
from pathlib import Path
from urllib.parse import urlsplit

from gpuvet.base.schema import mapping
from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.engines.errors import Busy, NotANumber, Rejected
from gpuvet_canary.engines.transport import Transport
from gpuvet_canary.guard.api_key import ApiKey
from gpuvet_canary.guard.identity import Identity, Observation, observation_of
from gpuvet_canary.guard.settings import GuardSettings

_Address = IPv4Address | IPv6Address

_CONNECT_SECONDS = 1
_METRICS_SECONDS = 2
_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))
_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_LISTENING = "0A"


class Observer:
    def __init__(self, settings: GuardSettings, key: ApiKey) -> None:
        self._settings, self._key = settings, key
        self._cannot_sleep: Identity | None = None
        self._was_swamped = False
        # A wrong address is bad input, and is found here.
        self._transport()
        parts = urlsplit(settings.url)
        self._host, self._port = parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
        self._local: _Address | None = None
        self._boot = ""
        # A pod's temp folder outlives a reboot, after which the kernel numbers its sockets afresh.
        with suppress(OSError):
            self._boot = _BOOT_ID.read_text().strip()

    def peek(self) -> Observation | None:
        """None only where the connection is refused. An overloaded engine is slow, or resets it."""
        if not (listeners := self._listeners()):
            try:
                self._connect()
            except ConnectionRefusedError:
                return None
            except (OSError, UnicodeError):
                self._route()
            listeners = self._listeners()
        return Observation(Identity(listeners=listeners))

    def look(self) -> Observation | None:
        """Also reads the engine's /metrics."""
        if (seen := self.peek()) is None:
            return None
        self._was_swamped = False
        try:
            return observation_of(seen.identity.listeners, self._transport().text("/metrics"))
        except (Undecided, NotANumber) as error:
            self._was_swamped = isinstance(error, Busy) or (
                isinstance(error, Undecided) and error.cause == Cause.TIMEOUT
            )
            return Observation(seen.identity, has_users=self._was_swamped)

    def is_asleep(self, seen: Observation) -> bool:
        """An older vLLM has no metric for it, and has a route wherever it can be put to sleep."""
        if seen.is_asleep is not None:
            return seen.is_asleep
        if self._cannot_sleep and self._cannot_sleep.compare(seen.identity) != "other":
            return False
        try:
            return mapping(self._transport().call("/is_sleeping")).get("is_sleeping") is True
        except (Undecided, NotANumber) as error:
            self._cannot_sleep = seen.identity if isinstance(error, Rejected) else None
            return False

    def has_fallen_asleep(self) -> bool:
        """For the middle of a check, which must not wait for a /metrics that hangs at each of its probes."""
        if self._cannot_sleep and self._was_swamped:
            return False
        seen = self.look()
        return bool(seen and self.is_asleep(seen))

    def _transport(self) -> Transport:
        return self._settings.transport(self._key.current, lambda: None, _METRICS_SECONDS)

    def _connect(self) -> None:
        with socket.create_connection((self._host, self._port), _CONNECT_SECONDS) as connection:
            self._local = _local_peer(connection)

    def _route(self) -> None:
        """A full accept queue takes no connection. Connecting by UDP shows the route, and sends nothing."""
        with suppress(OSError, UnicodeError):
            for family, kind, _, _, to in socket.getaddrinfo(self._host, self._port, type=socket.SOCK_DGRAM):
                with suppress(OSError), socket.socket(family, kind) as route:
                    route.connect(to)
                    self._local = _local_peer(route)
                if self._listeners():
                    return

    def _listeners(self) -> tuple[str, ...]:
        if self._local is None:
            return ()
        found = [(address, inode) for address, port, inode in _listening_sockets() if port == self._port]
        # The kernel prefers a socket that is bound to the very address.
        inodes = [inode for address, inode in found if address == self._local]
        inodes = inodes or [inode for address, inode in found if address.is_unspecified]
        return tuple(sorted(f"{self._boot}/{inode}" for inode in inodes if inode != "0"))


def _local_peer(connection: socket.socket) -> _Address | None:
    ours, theirs = ip_address(connection.getsockname()[0]), ip_address(connection.getpeername()[0])
    return theirs if theirs == ours or theirs.is_loopback else None


def _listening_sockets() -> Iterator[tuple[_Address, int, str]]:
    for path in _TABLES:
        with suppress(OSError, ValueError, IndexError), path.open() as table:
            # They come first, before what may be thousands of connections.
            for row in takewhile(lambda row: row[3] == _LISTENING, map(str.split, islice(table, 1, None))):
                address, port = row[1].split(":")
                words = (int(address[at : at + 8], 16) for at in range(0, len(address), 8))
                yield ip_address(b"".join(struct.pack("=I", word) for word in words)), int(port, 16), row[9]
