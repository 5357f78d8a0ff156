"""A wait that ran out, with the logs that may say why. The cluster's own copies go when it stops."""

from collections.abc import Sequence

from lab.process import tail

_LOGS_SHOWN, _LINES_SHOWN = 12, 15


class TimedOut(TimeoutError):
    """`logs` are pairs of a heading and a whole log, the most telling last. The message has their ends."""

    def __init__(self, what: str, seconds: float, logs: Sequence[tuple[str, str]]) -> None:
        self.what, self.seconds = what, seconds
        self.logs = _join(logs)
        ends = [(heading, tail(log, _LINES_SHOWN)) for heading, log in logs[-_LOGS_SHOWN:]]
        super().__init__(f"waited {seconds:g} s for {what}\n{_join(ends)}")


def _join(logs: Sequence[tuple[str, str]]) -> str:
    return "".join(f"--- {heading}\n{log.rstrip()}\n" for heading, log in logs)
