"""The HTTP server on which the guard and the controller answer the kubelet's probes and Prometheus."""

import socket
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from http import HTTPStatus
from socketserver import TCPServer, ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from gpuvet.base.background import start_thread
from gpuvet.base.errors import BadInput

Page = tuple[HTTPStatus, str, bytes | Iterable[bytes]]
"""A status, a content type and a body. A body in pieces is streamed, and compressed if the client allows."""

TEXT = "text/plain; charset=utf-8"
NOT_FOUND = (HTTPStatus.NOT_FOUND, TEXT, b"not found\n")

_GZIP_FRAMING = 16 + zlib.MAX_WBITS


def serve_pages(page_at: Callable[[str], Page], host: str, port: int, host_option: str) -> None:
    """Answers in the background from now on. `host_option` is the option that an error says to change."""

    # The library logs a request that fails and goes on, which is right: nothing waits on its thread.
    class Server(ThreadingMixIn, WSGIServer):
        daemon_threads = True
        request_queue_size = 128
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

        def server_bind(self) -> None:
            # The base class looks the address up in DNS, which can take seconds.
            TCPServer.server_bind(self)
            self.server_name, self.server_port = host, port
            self.setup_environ()

    try:
        server = make_server(host.strip("[]"), port, _application(page_at), Server, _Quiet)
    except (OSError, TypeError) as error:
        raise BadInput(
            f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}",
            fix=f"give another {host_option} or --port",
        ) from None
    start_thread("http", server.serve_forever)


def _application(page_at: Callable[[str], Page]) -> WSGIApplication:
    def answer(request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        status, content_type, body = page_at(request["PATH_INFO"])
        headers = {"Content-Type": content_type}
        if isinstance(body, bytes):
            headers["Content-Length"], body = str(len(body)), [body]
        elif "gzip" in request.get("HTTP_ACCEPT_ENCODING", ""):
            headers["Content-Encoding"], body = "gzip", _gzipped(body)
        start_response(f"{status.value} {status.phrase}", list(headers.items()))
        return [] if request["REQUEST_METHOD"] == "HEAD" else body

    return answer


def _gzipped(pieces: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zlib.compressobj(level=1, wbits=_GZIP_FRAMING)
    yield from map(compressor.compress, pieces)
    yield compressor.flush()


class _Quiet(WSGIRequestHandler):
    timeout = 30

    def handle(self) -> None:
        # A prober may hang up before it asks, or as soon as it has the status.
        with suppress(OSError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass
