"""The CanaryReport: for one node, what each preset's canary found and the state that follows."""

from datetime import datetime
from typing import Literal, get_args

from pydantic import Field

from gpuvet.base.schema import Model
from gpuvet.records.allowance import Allowance
from gpuvet.records.binding import Binding
from gpuvet.records.result import CanaryResult

State = Literal["eligible", "pending", "refused", "failed", "error"]
BirthOutcome = Literal["passed", "failed", "deadline"]
STATES: tuple[State, ...] = get_args(State)


class JobRef(Model):
    namespace: str
    name: str
    uid: str


class Run(Model):
    """A finished canary."""

    evidence: CanaryResult
    tested_on: Binding
    tested_at: datetime
    job: JobRef | None = Field(default=None, description="Kept, with its log, unless the canary passed.")
    replica: str | None = Field(default=None, description="The live pod that was asked, if no GPU was free.")


class Entry(Model):
    """The fields from `lastVerdict` on are facts. The rest follows from them."""

    state: State = "pending"
    reason: str = ""
    cause: str | None = Field(default=None, description="One word for the reason.")
    wait: str | None = Field(default=None, description="One word for what a pending or stale node awaits.")
    stale: bool | None = Field(default=None, description="Eligible by an earlier run, until the retest.")
    allowance: Allowance | None = None
    override: str | None = Field(default=None, description="The class of the override that applies.")
    override_reason: str | None = Field(default=None, description="Why that one, or none.")
    differs_from_fleet: float | None = Field(
        default=None, description="How far its fingerprint is from its peers', where that is too far."
    )
    unselected_since: datetime | None = Field(
        default=None, description="Since when a label in the Preset's nodeSelector has been missing."
    )
    last_verdict: Run | None = Field(default=None, description="The latest run that could tell.")
    last_error: Run | None = Field(default=None, description="A later run that could not.")
    failed_in_full: Binding | None = Field(
        default=None, description="What a whole canary last failed on. No live replica can overturn that."
    )
    errors: int | None = Field(default=None, description="How many runs in a row could not tell.")


class Running(Model):
    preset: str
    binding: Binding
    job: JobRef
    replica: str | None = None
    had_pod: bool = False


class Birth(Model):
    """A node's time behind its startup taint."""

    held_since: datetime
    outcome: BirthOutcome | None = None


class Report(Model):
    summary: str = ""
    presets: dict[str, Entry] = Field(default={})
    running: Running | None = Field(default=None, description="The one Job whose result will be believed.")
    blind_since: datetime | None = Field(default=None, description="Since when the GPUs cannot be seen.")
    birth: Birth | None = None
