"""The guard's port: /readyz, /verdict, /healthz and /metrics. No answer waits for the engine."""

import json
import socket
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from gpuvet.base.background import start_thread
from gpuvet.base.errors import BadInput
from gpuvet_canary.guard.loop import Guard
from gpuvet_canary.guard.metrics import CONTENT_TYPE

_TEXT = "text/plain; charset=utf-8"


def serve(guard: Guard, host: str, port: int) -> None:
    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, kind, body = page(guard, self.path.partition("?")[0])
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body)

        do_HEAD = do_GET

        def handle(self) -> None:
            # A prober may hang up as soon as it has the status.
            with suppress(OSError):
                super().handle()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(ThreadingTCPServer):
        daemon_threads = True
        allow_reuse_address = True
        request_queue_size = 128
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    try:
        server = Server((host.strip("[]"), port), Handler)
    except (OSError, TypeError) as error:
        raise BadInput(
            f"cannot listen on {host}:{port}: {error}", fix="give another --host or --port"
        ) from None
    start_thread("http", server.serve_forever)


def page(guard: Guard, path: str) -> tuple[HTTPStatus, str, bytes]:
    said = guard.verdict
    match path:
        case "/readyz":
            status = HTTPStatus.OK if said.audit or said.verdict == "pass" else HTTPStatus.SERVICE_UNAVAILABLE
            return status, _TEXT, f"{said.verdict}\n".encode()
        case "/verdict":
            return HTTPStatus.OK, "application/json", json.dumps(said.to_json()).encode()
        case "/healthz":
            return HTTPStatus.OK, _TEXT, b"ok\n"
        case "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE, guard.metrics.text()
    return HTTPStatus.NOT_FOUND, _TEXT, b"not found\n"
