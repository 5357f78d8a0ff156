"""The kubelet's route for logs, which the API server calls for `kubectl logs`. One serves every node."""

import ssl
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

_POLL_SECONDS = 0.05


class LogServer(ThreadingHTTPServer):
    def __init__(self, logs: Callable[[str, str, str], str], certificate: Path) -> None:
        """`logs` takes a pod, its namespace and a container."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.logs = logs
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, certificate.with_suffix(".key"))
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(_POLL_SECONDS,), name="logs", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: LogServer

    def do_GET(self) -> None:
        try:
            _, route, namespace, pod, container = urlsplit(self.path).path.split("/")
            body = self.server.logs(pod, namespace, container).encode() if route == "containerLogs" else None
        except (LookupError, ValueError):
            body = None
        self.send_response(HTTPStatus.NOT_FOUND if body is None else HTTPStatus.OK)
        self.send_header("Content-Length", str(len(body or b"")))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, format: str, *args: object) -> None:
        pass
