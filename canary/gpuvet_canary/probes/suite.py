"""Running the probes that an occasion calls for, until one of them settles the verdict."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from gpuvet_canary.judge.answers import questions
from gpuvet_canary.probes import known_answer
from gpuvet_canary.probes.choice import choose
from gpuvet_canary.probes.misses import examine
from gpuvet_canary.probes.runner import Explain, run_probe
from gpuvet_canary.probes.session import Session
from gpuvet_canary.probes.spec import Need, ProbeSpec
from gpuvet_canary.probes.table import KNOWN_ANSWER, PROBES

MOST_PROMPT_TOKENS = 24_000
MOST_DECODE_STEPS = 400
"""What the standard suite may cost on a pass. GPU minutes are its price."""

_BEYOND_THE_STANDARD_SUITE = Need.DEEP_SUITE | Need.FAR_MISS


def run_suite(
    session: Session, explain: Explain | None = None, between: Callable[[], None] = lambda: None
) -> None:
    """Adds to `session.findings`. It chooses again after each probe, from what that has shown.

    `between` is called before each choice. It may change the session's occasion, or raise to end the run.
    """
    probes = list(_probes_for(session))
    template_tokens = session.template_tokens() if session.occasion.budget else 0
    if not session.has_users and session.ranks > 1:
        # A batch and a cache hit happen only within one rank.
        session.client.server.transport.rank = 0
    while not session.is_settled:
        between()
        chosen = choose(probes, session.needs_met(), session.occasion, template_tokens)
        if not (left := [probe for probe in chosen if probe.title not in session.findings]):
            return
        probe, *later = left
        due = sum(one.cost.decode_steps for one in later if not one.needs & _BEYOND_THE_STANDARD_SUITE)
        session.spare_steps = MOST_DECODE_STEPS - session.client.cost.decode_steps - due
        session.findings[probe.title] = run_probe(
            probe, partial(examine, probe, session), session.log, explain
        )


def _probes_for(session: Session) -> Iterator[ProbeSpec[Session]]:
    """The table, with a row for each of the Preset's prompts."""
    asked = questions(session.spec.prompts)
    for number, question in enumerate(asked if session.learned.writes_text else (), 1):
        yield replace(
            KNOWN_ANSWER,
            measure=partial(known_answer.ask, question=question),
            number=number if len(asked) > 1 else None,
            beside_users=known_answer.brief_cost(session, question),
        )
    yield from (probe for probe in PROBES if probe is not KNOWN_ANSWER)
