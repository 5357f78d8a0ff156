"""What `check` has to say about an object."""

from typing import Literal

from gpuvet.base.schema import Model

Severity = Literal["error", "unknown", "warning"]
"""`unknown` is what could not be told. It is never counted as a failure, nor as a pass."""


class RuleFinding(Model):
    object: str
    severity: Severity
    rule: Literal["fit", "class", "taint", "limits", "pool", "coverage", "drift"]
    message: str
    fix: str | None = None
