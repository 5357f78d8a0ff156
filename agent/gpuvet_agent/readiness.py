"""The agent's readiness probe. The controller believes an inventory only while its agent is Ready."""

import contextlib
import socket
from collections.abc import Callable

from gpuvet.base.background import start_thread
from gpuvet.base.errors import BadInput


def serve_readiness(address: str, port: int, is_ready: Callable[[], bool]) -> None:
    """Answer any request with 200 or 503. An HTTP server would cost memory on every node."""
    try:
        listener = socket.create_server(
            (address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET
        )
    except OSError as error:
        raise BadInput(
            f"cannot listen on {address}:{port}: {error.strerror}", fix="give another --address or --port"
        ) from None

    def answer() -> None:
        while True:
            with contextlib.suppress(OSError), listener.accept()[0] as connection:
                connection.settimeout(1)
                connection.recv(4096)
                status = "200 OK" if is_ready() else "503 Service Unavailable"
                connection.sendall(f"HTTP/1.0 {status}\r\nContent-Length: 0\r\n\r\n".encode())

    start_thread("readiness", answer)
