"""What `check` has to say about an object."""

from typing import Literal, NamedTuple

Severity = Literal["error", "unknown", "warning"]
"""`unknown` is what could not be told. It is never counted as a failure, nor as a pass."""


class RuleFinding(NamedTuple):
    severity: Severity
    rule: Literal["fit", "class", "taint", "limits", "pool", "coverage", "drift"]
    message: str
    fix: str | None = None
    object: str = ""
    """A rule leaves it out, and `check` fills it in."""

    def to_json(self) -> dict[str, str]:
        return {"object": self.object} | {name: value for name, value in self._asdict().items() if value}
