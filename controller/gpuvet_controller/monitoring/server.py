"""The controller's port: /metrics, /healthz and /readyz."""

from collections.abc import Callable, Iterable
from http import HTTPStatus

from gpuvet.base.status_server import NOT_FOUND, TEXT, Page, serve_pages
from gpuvet_controller.monitoring.exposition import CONTENT_TYPE


def serve(
    address: str, port: int, metrics: Callable[[], Iterable[bytes]], is_ready: Callable[[], bool]
) -> None:
    def page(path: str) -> Page:
        match path:
            case "/metrics":
                return HTTPStatus.OK, CONTENT_TYPE, metrics()
            case "/readyz" if not is_ready():
                return HTTPStatus.SERVICE_UNAVAILABLE, TEXT, b"not ready\n"
            case "/readyz" | "/healthz":
                return HTTPStatus.OK, TEXT, b"ok\n"
        return NOT_FOUND

    serve_pages(page, address, port, "--address")
