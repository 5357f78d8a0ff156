"""Putting the canary's probes to the guard's engine. Whatever happens, there is an outcome."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NoReturn

from gpuvet.engines.flags import flags_of
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.guard import GuardVerdict
from gpuvet.records.result import CanaryResult, Cost, Engine, sketch_of
from gpuvet_canary.engines.engine import recognise
from gpuvet_canary.engines.openai.client import Unsupported
from gpuvet_canary.engines.transport import Busy, NotANumber
from gpuvet_canary.guard.later import LaterChecks
from gpuvet_canary.guard.settings import Settings
from gpuvet_canary.guard.state import STRIKES, Outcome, State
from gpuvet_canary.judge.fixed_text import has_nan
from gpuvet_canary.judge.tolerances import tolerances_as_served
from gpuvet_canary.judge.verdict import as_undecided, conclude, undecided
from gpuvet_canary.narrator import Narrator
from gpuvet_canary.probes import fingerprint, known_answer, suite
from gpuvet_canary.probes.runner import Check, Examination
from gpuvet_canary.probes.subject import Subject

_BATCHES = ("batch", "batch-recall")


class Examiner:
    """For one check. `greet` comes first, and then `first_verdict` or `later`."""

    def __init__(
        self, settings: Settings, narrator: Narrator, watch: Callable[[], None], patience: float
    ) -> None:
        self._settings = settings
        self._narrator = narrator
        self._transport = settings.transport(watch, patience)
        self._flags = flags_of(settings.spec)
        self._tolerances = tolerances_as_served(
            None, self._flags, settings.spec.tolerance, settings.reference
        )
        self._examination = Examination(narrator)
        self._subject: Subject | None = None
        self._was_busy = False

    @property
    def cost(self) -> Cost:
        return self._subject.client.cost if self._subject else Cost()

    def greet(self, *, uncached: bool) -> Outcome | None:
        """None where the engine is up and serves the model."""
        settings = self._settings
        try:
            server, client_of = recognise(self._transport)
            if not server.names:
                raise Busy(Cause.MODEL_NOT_FOUND, "it serves no model yet")
            if (model := settings.model or server.names[0]) not in server.names:
                reason = f"the server has no model named {model}; it serves {', '.join(server.names)}"
                raise Undecided(Cause.MODEL_NOT_FOUND, reason)
        except Exception as raised:
            error = Undecided(Cause.SERVER_ERROR, str(raised)) if isinstance(raised, NotANumber) else raised
            return self._not_greeted(as_undecided(error))
        client = client_of(server, model, self._narrator, uncached=uncached)
        self._subject = Subject(
            client, settings.spec, self._flags, settings.reference, lambda: self._tolerances
        )
        return None

    def first_verdict(self, state: State) -> Outcome:
        assert self._subject
        whole, objection = state.memory.suite == "whole", state.memory.scoring.objection
        checks = self._first_checks(self._subject, whole, objection)
        result = self._run(checks if state.takes_batches else map(_unbatched, checks))
        ran_to_the_end = result.verdict != "error" or result.cause == Cause.INCONCLUSIVE
        if result.verdict == "pass":
            result = self._unless_uncompared(result)
        notes = [
            None if whole else "this was the light check, since the engine may have traffic",
            objection,
            _skipped(result) if result.verdict == "pass" else None,
        ]
        return Outcome(
            self._said(result, filter(None, notes), whole=whole),
            ran_to_the_end=ran_to_the_end,
            broke_scoring=not ran_to_the_end and self._subject.client.is_scoring,
            was_busy=self._was_busy,
            refused_a_batch=self._was_busy and result.probes[-1].name in _BATCHES,
        )

    def later(self, state: State, later: LaterChecks) -> Outcome:
        assert self._subject
        result = self._run(later.checks(self._subject, state.memory.said, state.turn, state.suspect))
        if result.cause == Cause.INCONCLUSIVE and not self._examination.is_settled:
            # The text was sound, though the model got no further than its thought.
            result = result.model_copy(update={"verdict": "pass", "cause": None})
        notes = [f"it had passed, and then answered badly {STRIKES} times running"]
        return Outcome(self._said(result, notes if result.verdict == "fail" else (), whole=False))

    def _first_checks(self, subject: Subject, whole: bool, objection: str | None) -> Iterator[Check]:
        if reference := subject.reference:
            reference.check_served_name(subject.client.model, *filter(None, [self._settings.checkpoint]))
            # With no flags given, those of the server are not known.
            if subject.spec.args:
                reference.check_flags(self._flags, None)
            fingerprint.check_tokenizer(subject)
        if objection:
            subject.forbid_scoring(objection)
        if whole:
            yield from suite.checks(subject)
            return
        yield from suite.gentle_checks(subject)
        if subject.writes_text:
            # Later checks learn from it whether the model answers in few tokens.
            yield from known_answer.again(subject)
        if reference and not objection:
            # A copy may score again: one short text, without which there could be no pass.
            yield from fingerprint.one_reading(replace(subject))

    def _run(self, checks: Iterable[Check]) -> CanaryResult:
        assert self._subject
        name, clean = self._subject.client.model, self._narrator.clean
        try:
            self._examination.run(checks, self._note)
        except Exception as error:
            probes = conclude(name, self._examination.findings, clean).probes
            return undecided(name, as_undecided(error), clean).model_copy(update={"probes": probes})
        return conclude(name, self._examination.findings, clean)

    def _note(self, error: Undecided) -> Undecided:
        self._was_busy = isinstance(error, Busy)
        return error

    def _unless_uncompared(self, result: CanaryResult) -> CanaryResult:
        assert self._subject
        probe = next((probe for probe in result.probes if probe.name == "fingerprint"), None)
        if self._subject.reference is None or (probe and probe.outcome == "pass"):
            return result
        why = probe.detail if probe else "no text was scored"
        error = Undecided(Cause.INCONCLUSIVE, f"the pinned reference could not be compared: {why}")
        unjudged = undecided(self._subject.client.model, error, self._narrator.clean)
        return unjudged.model_copy(update={"probes": result.probes})

    def _not_greeted(self, error: Undecided) -> Outcome:
        result = undecided(self._settings.model or "the engine", error, self._narrator.clean)
        said = GuardVerdict(verdict="error", reason=result.reason, cause=result.cause)
        if isinstance(error, Busy) or error.cause in (Cause.UNREACHABLE, Cause.TIMEOUT):
            said = said.model_copy(update={"verdict": "pending"})
        return Outcome(said, ran_to_the_end=False)

    def _said(self, result: CanaryResult, notes: Iterable[str], *, whole: bool) -> GuardVerdict:
        assert self._subject
        scores, server = self._subject.scores, self._subject.client.server
        sketch = sketch_of(scores.logprobs) if scores and not has_nan(scores.logprobs) else None
        evidence = {
            "reason": "; ".join([result.reason, *notes]),
            "whole": whole,
            "engine": Engine(
                name=server.title, version=server.version and self._narrator.clean(server.version)
            ),
            "cost": self.cost,
            "sketch": sketch,
            "tolerance": self._tolerances.fingerprint if sketch else None,
        }
        return GuardVerdict.model_validate(dict(result) | evidence)


def _unbatched(check: Check) -> Check:
    def skip() -> NoReturn:
        raise Unsupported("the server keeps turning down several requests at once")

    return replace(check, run=skip) if check.name in _BATCHES else check


def _skipped(result: CanaryResult) -> str | None:
    names = [probe.name for probe in result.probes if probe.outcome == "skipped"]
    return f"skipped: {', '.join(names)}" if names else None
