"""The HTTP server of every stand-in engine. It has vLLM's routes, and a `StandIn` behind it fills them.

It needs only the standard library, since the scripted engine runs with nothing else.
"""

import json
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple

Json = dict[str, Any]
Page = Json | str | None
"""A reply: JSON, text, or None for a route that is not there."""


class Call(NamedTuple):
    path: str
    request: Json | None
    """The body of a POST, with the data-parallel rank of its header under `rank`."""
    authorization: str | None


class Refusal(Exception):
    """Raised by a stand-in, it is sent as an error."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class HangUp(Exception):
    """Raised by a stand-in, it closes the connection with no reply."""


class StandIn:
    """An engine with one method for each route. A subclass overrides those that it offers."""

    def answer(self, call: Call) -> Page:
        self.admit(call)
        return self.get(call.path) if call.request is None else self.post(call.path, call.request)

    def admit(self, call: Call) -> None:
        """Raises a Refusal for a caller that lacks the key."""

    def get(self, path: str) -> Page:
        routes: dict[str, Callable[[], Page]] = {
            "/health": self.on_health,
            "/version": self.on_version,
            "/v1/models": self.on_models,
            "/metrics": self.on_metrics,
        }
        return routes[path]() if path in routes else None

    def post(self, path: str, request: Json) -> Page:
        routes: dict[str, Callable[[Json], Page]] = {
            "/tokenize": self.on_tokenize,
            "/detokenize": self.on_detokenize,
            "/v1/completions": self.on_completion,
            "/v1/chat/completions": self.on_chat,
            "/v1/embeddings": self.on_embeddings,
        }
        return routes[path](request) if path in routes else None

    def on_health(self) -> Page:
        return ""

    def on_version(self) -> Page:
        return None

    def on_models(self) -> Page:
        return None

    def on_metrics(self) -> Page:
        return None

    def on_tokenize(self, request: Json) -> Page:
        return None

    def on_detokenize(self, request: Json) -> Page:
        return None

    def on_completion(self, request: Json) -> Page:
        return None

    def on_chat(self, request: Json) -> Page:
        return self.on_completion(request)

    def on_embeddings(self, request: Json) -> Page:
        return None


class JsonHandler(BaseHTTPRequestHandler):
    """It closes each connection after one reply, so that a server that stops leaves none open."""

    # The head and the body then leave in one write.
    wbufsize = -1

    def body(self) -> Any:
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def answer(self, status: int, page: Json | str) -> None:
        data = (page if isinstance(page, str) else json.dumps(page)).encode()
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def handler_of(answer: Callable[[Call], Page]) -> type[JsonHandler]:
    """`answer` is a stand-in's own, or a function around it. Several threads call it at once."""

    class Handler(JsonHandler):
        def do_GET(self) -> None:
            self._reply(None)

        def do_POST(self) -> None:
            self._reply(self.body() | {"rank": self.headers["X-data-parallel-rank"]})

        def _reply(self, request: Json | None) -> None:
            try:
                page = answer(Call(self.path, request, self.headers["Authorization"]))
            except Refusal as refusal:
                self.answer(refusal.status, {"error": {"message": str(refusal)}})
            else:
                self.answer(*((404, {"detail": "Not Found"}) if page is None else (200, page)))

    return Handler


class Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    # The canary's burst overflows the default, and a dropped connection is retried only after a second.
    request_queue_size = 64

    def __init__(self, handler: type[JsonHandler], host: str = "127.0.0.1", port: int = 0) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), handler)

    def finish_request(self, request: Any, client_address: Any) -> None:
        # A client that has given up is no error of the stand-in's.
        with suppress(HangUp, ConnectionError):
            super().finish_request(request, client_address)

    def start(self) -> None:
        """Serves in the background until `shutdown`."""
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()


@contextmanager
def listening(handler: type[JsonHandler]) -> Iterator[str]:
    """Serves on a free port of loopback, and gives the URL."""
    with Server(handler) as server:
        server.start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
