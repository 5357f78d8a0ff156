"""Stands between the canary and an engine, so that one run of the engine serves several judgements.

The canary is run once for each figure, with the same random draws. A request that an earlier run made gets
the reply that it got then, and any other goes to the engine.
"""

import json
import re
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

_SALT = re.compile(rb'"cache_salt": "\w+"')


@dataclass(frozen=True)
class _Reply:
    status: int
    content_type: str
    body: bytes


class Relay:
    def __init__(self, engine: str, context: int | None) -> None:
        """With a `context`, the engine is said to have none longer."""
        self.url = ""
        self._engine = engine
        self._context = context
        self._replies: dict[tuple[str, bytes, int], _Reply] = {}
        self._asked: Counter[tuple[str, bytes]] = Counter()
        self._salt = b""
        self._lock = threading.Lock()

    def rewind(self) -> None:
        """Within a run nothing is replayed, so a probe that repeats a request does reach the engine."""
        self._asked.clear()
        self._salt = b""

    def reply(self, path: str, body: bytes) -> _Reply:
        with closing(HTTPConnection(urlsplit(self._engine).netloc)) as engine:
            # The requests of a burst go on in the order in which they came.
            with self._lock:
                # Salts are drawn afresh, which would make every request a new one.
                unsalted = _SALT.sub(b'"cache_salt": "bank"', body)
                self._asked[path, unsalted] += 1
                key = path, unsalted, self._asked[path, unsalted]
                # The run's own salt is its first. Any other is there to keep a request out of the cache.
                if salt := _SALT.search(body):
                    self._salt = self._salt or salt[0]
                    body = unsalted if salt[0] == self._salt else body
                if key in self._replies:
                    return self._replies[key]
                engine.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
            self._replies[key] = self._read(path, engine.getresponse())
        return self._replies[key]

    def _read(self, path: str, reply: HTTPResponse) -> _Reply:
        content = reply.read()
        if path == "/v1/models" and self._context:
            models = json.loads(content)
            for model in models["data"]:
                model["max_model_len"] = self._context
            content = json.dumps(models).encode()
        return _Reply(reply.status, reply.headers.get("Content-Type", "application/json"), content)


@contextmanager
def relayed(engine: str, context: int | None = None) -> Iterator[Relay]:
    relay = Relay(engine, context)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            reply = relay.reply(self.path, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            with suppress(ConnectionError):
                self.send_response(reply.status)
                self.send_header("Content-Type", reply.content_type)
                self.send_header("Content-Length", str(len(reply.body)))
                self.end_headers()
                self.wfile.write(reply.body)

        def do_POST(self) -> None:
            self.do_GET()

        def log_message(self, format: str, *args: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        relay.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield relay
        finally:
            server.shutdown()
