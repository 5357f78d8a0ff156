"""The guard's port: /readyz, /verdict, /healthz and /metrics. No answer waits for the engine."""

import json
from functools import partial
from http import HTTPStatus

from gpuvet.base.status_server import NOT_FOUND, TEXT, serve_pages
from gpuvet_canary.guard.loop import Guard
from gpuvet_canary.guard.metrics import CONTENT_TYPE


def serve(guard: Guard, host: str, port: int) -> None:
    serve_pages(partial(page, guard), host, port, "--host")


def page(guard: Guard, path: str) -> tuple[HTTPStatus, str, bytes]:
    said = guard.verdict
    match path:
        case "/readyz":
            status = HTTPStatus.OK if said.audit or said.verdict == "pass" else HTTPStatus.SERVICE_UNAVAILABLE
            return status, TEXT, f"{said.verdict}\n".encode()
        case "/verdict":
            return HTTPStatus.OK, "application/json", json.dumps(said.to_json()).encode()
        case "/healthz":
            return HTTPStatus.OK, TEXT, b"ok\n"
        case "/metrics":
            return HTTPStatus.OK, CONTENT_TYPE, guard.metrics.text()
    return NOT_FOUND
