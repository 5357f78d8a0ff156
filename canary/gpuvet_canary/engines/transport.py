"""HTTP to one server. Every way in which a request can go wrong leaves here as a named error."""

import ipaddress
import json
import re
from collections.abc import Callable
from concurrent.futures import wait
from urllib.parse import urlsplit

import requests

from gpuvet.base.background import in_background
from gpuvet.base.errors import BadInput
from gpuvet.base.schema import Json
from gpuvet.records.causes import Cause, Undecided
from gpuvet_canary.engines.burst import HeldBody, Release

_CONNECT_SECONDS = 10
_HEALTH_SECONDS = 2
_POLL_SECONDS = 0.1
_MOST_BYTES = 64 << 20
# The word can also be a model's name, or a part of one.
_NOT_A_NUMBER = re.compile(
    r"not JSON compliant|(?<![\w/.-])(?<!model )(?<!model [`'\"])nan(?![\w/-]|[.:]\w)", re.IGNORECASE
)
_NO_ROUTE = (404, 405, 501)
_NOT_NOW = (408, 429, 502, 503, 504)
_NO_MODEL = re.compile(r"\bmodel\b.*(?:does not exist|not found)", re.IGNORECASE)
_NOT_OFFERED = re.compile(
    r"context length|maximum model length|too long|logprobs|allowed_token_ids|tool.choice|chat.template"
    r"|roles must alternate|not support|unsupported|not compatible|not permitted"
    r"|(?:unknown|unrecognized) (?:request )?(?:field|parameter|argument)",
    re.IGNORECASE,
)


class NotANumber(Exception):
    """The engine computed NaN. It arrives as an HTTP error, and is a wrong answer."""


class Busy(Undecided):
    """The server is loading or overloaded, and may take the same request later."""


class Rejected(Undecided):
    """The server will not take this request, though it may take another."""

    def __init__(self, reason: str, *, no_route: bool) -> None:
        super().__init__(Cause.SERVER_ERROR, reason)
        self.no_route = no_route

    @property
    def is_not_offered(self) -> bool:
        """vLLM also answers 400 where a broken engine made it raise, so the status alone says little."""
        return self.no_route or bool(_NOT_OFFERED.search(str(self)))


class Transport:
    """Safe to use from several threads. `watch` is called while a request waits, and raises to abandon it."""

    def __init__(
        self,
        url: str,
        api_key: str | None,
        watch: Callable[[], None],
        *,
        direct: bool = False,
        patience: float | None = None,
    ) -> None:
        """`direct` ignores any proxy. A request is closed after `patience` seconds of silence."""
        self._root, host = _parse(url)
        self._direct = direct or _is_loopback(host)
        self._patience = patience
        self._headers = {"Authorization": f"Bearer {api_key.strip()}"} if api_key else {}
        self._watch = watch
        self._answered: set[str] = set()
        self.rank: int | None = None
        """The data-parallel rank that gets every request. None leaves the choice to the server."""

    def is_healthy(self) -> bool:
        try:
            return self._send("/health", None, _HEALTH_SECONDS)[0] == 200
        except Undecided:
            return False

    def call(self, path: str, body: Json | None = None, release: Release | None = None) -> object:
        """GET, or POST `body`, and return the JSON that comes back. `release` is its place in a burst."""
        return parse_json(path, self.text(path, body, release))

    def text(self, path: str, body: Json | None = None, release: Release | None = None) -> str:
        # A socket's timeout restarts with every byte, and knows nothing of a dead engine.
        self._watch()
        reply = in_background(lambda: self._send(path, body, self._patience, release))
        while not wait([reply], _POLL_SECONDS).done:
            self._watch()
        status, text = reply.result()
        if status != 200:
            raise _http_error(path, status, text, has_answered=path in self._answered)
        self._answered.add(path)
        return text

    def _send(
        self, path: str, body: Json | None, patience: float | None, release: Release | None = None
    ) -> tuple[int, str]:
        pin = {} if self.rank is None else {"X-data-parallel-rank": str(self.rank)}
        held = HeldBody(json.dumps(body).encode(), release) if release else None
        try:
            with requests.Session() as session:
                session.trust_env = not self._direct
                response = session.request(
                    "GET" if body is None else "POST",
                    self._root + path,
                    json=body,
                    data=held,
                    headers=self._headers | pin | ({"Content-Type": "application/json"} if held else {}),
                    timeout=(patience or _CONNECT_SECONDS, patience),
                    allow_redirects=False,
                    stream=True,
                )
                with response:
                    return response.status_code, _read(response)
        except (OSError, UnicodeError) as error:
            origin = _origin(error)
            cause = Cause.TIMEOUT if patience and isinstance(origin, TimeoutError) else Cause.UNREACHABLE
            raise Undecided(cause, f"no reply from {self._root}: {origin}") from None


def parse_json(path: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Undecided(Cause.SERVER_ERROR, f"the reply to {path} is not JSON: {text}") from None


def error_in(path: str, event: object) -> Exception | None:
    """A stream has begun with HTTP 200 by the time that it goes wrong, and so sends the error as an event."""
    if not isinstance(event, dict) or not (error := event.get("error")):
        return None
    code = error.get("code") if isinstance(error, dict) else None
    return _http_error(path, code if isinstance(code, int) else 500, json.dumps(event), has_answered=True)


def _parse(url: str) -> tuple[str, str]:
    """The server's root, and its host."""
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            path = parts.path.rstrip("/").removesuffix("/v1")
            return f"{parts.scheme}://{parts.netloc}{path}", parts.hostname
    except ValueError:
        pass
    raise BadInput("--url is not the address of a server", fix="write it as http://HOST:PORT")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read(response: requests.Response) -> str:
    content = bytearray()
    for chunk in response.iter_content(1 << 16):
        content += chunk
        if len(content) > _MOST_BYTES:
            raise Undecided(Cause.SERVER_ERROR, f"the server's reply is over {_MOST_BYTES >> 20} MiB")
    return content.decode(errors="replace")


def _origin(error: BaseException) -> BaseException:
    """requests wraps "Connection refused" in three layers of its own."""
    inner = error.__cause__ or error.__context__
    return _origin(inner) if inner else error


def _http_error(path: str, status: int, text: str, *, has_answered: bool) -> Exception:
    message = _message(text)
    reason = f"{path} answered HTTP {status}: {message}"
    if status in (401, 403):
        return Undecided(Cause.ACCESS_DENIED, f"set VLLM_API_KEY to the server's API key. {reason}")
    if status in (400, 500) and _NOT_A_NUMBER.search(message):
        return NotANumber(message)
    if status in (400, 422, *_NO_ROUTE):
        return Rejected(
            reason, no_route=status in _NO_ROUTE and not has_answered and not _NO_MODEL.search(message)
        )
    if "EngineCore" in message:
        return Undecided(Cause.ENGINE_DIED, reason)
    return (Busy if status in _NOT_NOW else Undecided)(Cause.SERVER_ERROR, reason)


def _message(text: str) -> str:
    try:
        document = json.loads(text)
        error = document.get("error", document)
        return str(error if isinstance(error, str) else error["message"])
    except (ValueError, RecursionError, AttributeError, KeyError, TypeError):
        return text.strip()
