"""The ways in which a request to an engine gives no reply to judge."""

from gpuvet.records.causes import Cause, Undecided

_ABOUT_THE_REQUEST = (Cause.SERVER_ERROR, Cause.ACCESS_DENIED, Cause.UNREACHABLE)


class Unsupported(Exception):
    """The model, or the way it is served, does not offer what a probe asked for."""


class WritesNoText(Unsupported):
    """The model is served for pooling, as an embedding model is."""


class Unlisted(Unsupported):
    """The server lists only the likeliest tokens, and the one that was asked for is not among them."""

    def __init__(self, ceiling: float) -> None:
        super().__init__("the server does not score a chosen token")
        self.ceiling = ceiling


class NotANumber(Exception):
    """The engine computed NaN. It arrives as an HTTP error, and is a wrong answer."""


class Busy(Undecided):
    """The server is loading or overloaded, and may take the same request later."""


class Rejected(Undecided):
    """The server will not take this request, though it may take another."""

    def __init__(self, reason: str, *, no_route: bool) -> None:
        super().__init__(Cause.SERVER_ERROR, reason)
        self.no_route = no_route


class Unanswered(Undecided):
    """One request has outlasted its own deadline."""

    def __init__(self, reason: str) -> None:
        super().__init__(Cause.TIMEOUT, reason)


def is_about_the_request(error: Undecided) -> bool:
    """Whether a healthy server may have ended one request so: by any HTTP status, or by hanging up."""
    return error.cause in _ABOUT_THE_REQUEST
