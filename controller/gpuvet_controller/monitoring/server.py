"""The controller's port: /metrics, /healthz and /readyz."""

import socket
import zlib
from collections.abc import Callable, Iterable, Iterator
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

from gpuvet.base.background import start_thread
from gpuvet.base.errors import BadInput
from gpuvet_controller.monitoring.exposition import CONTENT_TYPE

_GZIP_FRAMING = 16 + zlib.MAX_WBITS


class _Quiet(WSGIRequestHandler):
    timeout = 30

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(level=1, wbits=_GZIP_FRAMING)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


def serve(
    address: str, port: int, metrics: Callable[[], Iterable[bytes]], is_ready: Callable[[], bool]
) -> None:
    def app(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if path == "/metrics":
            takes_gzip = "gzip" in environ.get("HTTP_ACCEPT_ENCODING", "")
            encoding = [("Content-Encoding", "gzip")] if takes_gzip else []
            start_response("200 OK", [("Content-Type", CONTENT_TYPE), *encoding])
            return _gzipped(metrics()) if takes_gzip else metrics()
        statuses = {"/healthz": "200 OK", "/readyz": "200 OK" if is_ready() else "503 Service Unavailable"}
        status = statuses.get(path, "404 Not Found")
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    # The library logs a request that fails and goes on, which is right: nothing waits on its thread.
    class Server(ThreadingMixIn, WSGIServer):
        daemon_threads = True
        address_family = socket.AF_INET6 if ":" in address else socket.AF_INET

        def server_bind(self) -> None:
            # The base class looks the address up in DNS, which can take seconds.
            TCPServer.server_bind(self)
            self.server_name, self.server_port = address, port
            self.setup_environ()

    try:
        server = make_server(address, port, app, Server, _Quiet)
    except OSError as error:
        raise BadInput(
            f"cannot listen on {address}:{port}: {error.strerror}", fix="give another --address or --port"
        ) from None
    start_thread("http", server.serve_forever)
