"""One check of the guard's engine, from the first request to what the guard would say of it."""

from collections.abc import Callable, Iterable, Mapping

from gpuvet.engines.flags import flags_of
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.guard import GuardVerdict
from gpuvet.records.result import CanaryResult, Cost, Engine
from gpuvet_canary.engines.engine import connect
from gpuvet_canary.engines.transport import Busy, NotANumber
from gpuvet_canary.guard.settings import GuardSettings
from gpuvet_canary.guard.state import STRIKES, CheckResult, State
from gpuvet_canary.judge.tolerances import tolerances_as_served
from gpuvet_canary.judge.verdict import as_undecided, conclude, undecided
from gpuvet_canary.probes.session import Session
from gpuvet_canary.probes.spec import Occasion
from gpuvet_canary.probes.suite import run_suite
from gpuvet_canary.safe_log import SafeLog

BUDGET = Cost(prompt_tokens=300, decode_steps=64)

_BATCHES = ("batch", "batch-recall")
_LATER = frozenset({"known-answer", "decode", "conversation", "embedding"})


class Check:
    """`connect` comes first, and then `first_verdict` or `later`. Whatever happens, there is a result."""

    def __init__(
        self, settings: GuardSettings, log: SafeLog, watch: Callable[[], None], patience: float
    ) -> None:
        self._settings = settings
        self._log = log
        self._transport = settings.transport(watch, patience)
        self.session: Session | None = None
        self._was_busy = False

    def connect(self, state: State) -> CheckResult | None:
        """None where the engine is up and serves the model."""
        settings = self._settings
        try:
            client = connect(self._transport, settings.model, self._log, uncached=state.has_passed)
        except Exception as raised:
            error = Undecided(Cause.SERVER_ERROR, str(raised)) if isinstance(raised, NotANumber) else raised
            return self._not_connected(as_undecided(error))
        spec, reference, flags = settings.spec, settings.reference, flags_of(settings.spec)
        tolerances = tolerances_as_served(None, flags, spec.tolerance, reference)
        self.session = Session(client, spec, flags, reference, lambda: tolerances, self._log)
        if state.has_passed:
            self.session.learned = state.memory.learned
        return None

    def first_verdict(self, state: State) -> CheckResult:
        assert self.session
        session, objection = self.session, state.memory.scoring.objection
        whole = state.memory.suite == "whole"
        session.occasion = Occasion(beside_users=not whole, takes_batches=state.takes_batches)
        if objection:
            session.forbid_scoring(objection)
        result = self._run(session, checks_reference=True)
        ran_to_the_end = result.verdict != "error" or result.cause == Cause.INCONCLUSIVE
        skipped = [probe.name for probe in result.probes if probe.outcome == "skipped"]
        notes = [
            None if whole else "this was the light check, since the engine may have traffic",
            objection,
            f"skipped: {', '.join(skipped)}" if skipped and result.verdict == "pass" else None,
        ]
        return CheckResult(
            _said(session, result, filter(None, notes), whole=whole),
            ran_to_the_end=ran_to_the_end,
            broke_scoring=not ran_to_the_end and session.client.is_scoring,
            was_busy=self._was_busy,
            refused_a_batch=self._was_busy and result.probes[-1].name in _BATCHES,
            learned=session.learned,
        )

    def later(self, state: State, last_run: Mapping[str, int]) -> CheckResult:
        """Data-parallel ranks take turns. After a bad answer, only the probe that got it is run again."""
        assert self.session
        session = self.session
        only = frozenset([state.suspect]) if state.suspect else _LATER
        only -= set() if session.learned.writes_text else {"known-answer"}
        session.occasion = Occasion(beside_users=True, only=only, budget=BUDGET, last_run=last_run)
        if session.ranks > 1:
            self._transport.rank = state.turn % session.ranks
        result = self._run(session, checks_reference=False)
        if result.cause == Cause.INCONCLUSIVE and not session.is_settled:
            # The text was sound, though no probe could ground a pass.
            result = result.model_copy(update={"verdict": "pass", "cause": None})
        notes = [f"it had passed, and then answered badly {STRIKES} times running"]
        said = _said(session, result, notes if result.verdict == "fail" else (), whole=False)
        return CheckResult(said, learned=session.learned)

    def _run(self, session: Session, *, checks_reference: bool) -> CanaryResult:
        name, clean = session.client.model, self._log.clean
        try:
            if checks_reference:
                session.check_reference(*filter(None, [self._settings.checkpoint]))
            run_suite(session, self._note)
        except Exception as error:
            probes = conclude(name, session.findings, clean).probes
            return undecided(name, as_undecided(error), clean).model_copy(update={"probes": probes})
        return conclude(name, session.findings, clean)

    def _note(self, error: Undecided) -> Undecided:
        self._was_busy = isinstance(error, Busy)
        return error

    def _not_connected(self, error: Undecided) -> CheckResult:
        result = undecided(self._settings.model or "the engine", error, self._log.clean)
        is_up = not isinstance(error, Busy) and error.cause not in (Cause.UNREACHABLE, Cause.TIMEOUT)
        said = GuardVerdict(verdict="error" if is_up else "pending", reason=result.reason, cause=result.cause)
        return CheckResult(said, ran_to_the_end=False)


def _said(session: Session, result: CanaryResult, notes: Iterable[str], *, whole: bool) -> GuardVerdict:
    own = {"reason": "; ".join([result.reason, *notes]), "whole": whole, "warnings": ()}
    return GuardVerdict.model_validate(dict(result) | session.evidence(Engine()) | own)
