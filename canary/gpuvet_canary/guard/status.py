"""What a guard tells others: its verdict, and whether its pod may take traffic."""

from datetime import UTC, datetime
from pathlib import Path

from gpuvet.records.allowance import Allowance, allowance_in
from gpuvet.records.guard import GuardVerdict
from gpuvet_canary.guard.metrics import GuardMetrics
from gpuvet_canary.guard.state import State


class Status:
    """The guard's threads each set one attribute, and any thread may read it."""

    def __init__(self, *, audit: bool, exam: str | None = None, allow_file: Path | None = None) -> None:
        self.state = State()
        self.breaker_holds = True
        """It holds until it has looked at the peers."""
        self.metrics = GuardMetrics()
        self._audit, self._exam, self._allow_file = audit, exam, allow_file

    @property
    def verdict(self) -> GuardVerdict:
        state = self.state
        memory = state.memory
        # A later failure does not end what the first suite had warned of.
        earlier = memory.first_pass.warnings if memory.first_pass else ()
        deaths = (
            f"the engine once died during {kind}, which is now left out" for kind in sorted(memory.left_out)
        )
        own = {
            "warnings": tuple(dict.fromkeys((*deaths, *earlier, *memory.said.warnings))),
            "held": state.is_under_the_breaker and self.breaker_holds,
            "allowed": self._allowance(),
            "audit": self._audit,
            "exam": self._exam,
        }
        return memory.said.model_copy(update=own)

    def _allowance(self) -> Allowance | None:
        try:
            return (
                allowance_in(self._allow_file.read_bytes(), datetime.now(UTC)) if self._allow_file else None
            )
        except OSError:
            return None


def is_ready(said: GuardVerdict) -> bool:
    return said.verdict == "pass" or said.held or said.audit or said.allowed is not None
