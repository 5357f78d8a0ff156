"""Data parallelism. Each rank is an engine on GPUs of its own, and a quiet server may use only the first."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from gpuvet.engines.flags import Flags
from gpuvet_canary.judge.verdict import Finding
from gpuvet_canary.probes import fingerprint, known_answer
from gpuvet_canary.probes.runner import Check, finding_of
from gpuvet_canary.probes.subject import Subject


def pin_the_first(subject: Subject) -> None:
    """A batch and a cache hit happen only within one rank."""
    if rank_count(subject.flags) > 1:
        subject.client.server.transport.rank = 0


def checks(subject: Subject, decode_steps: int) -> Iterator[Check]:
    """The other ranks share `decode_steps`."""
    if others := range(1, rank_count(subject.flags)):
        tokens = max(1, min(known_answer.BRIEF_TOKENS, decode_steps // len(others)))
        yield Check("other-ranks", partial(_ask_each, subject, others, tokens))


def _ask_each(subject: Subject, ranks: range, tokens: int) -> Finding:
    unjudged = set(ranks)
    for rank in ranks:
        subject.client.server.transport.rank = rank
        # A copy starts with no scores.
        own = replace(subject)
        for check in (
            *known_answer.again(own, tokens),
            *known_answer.fixed_text(own),
            *fingerprint.one_reading(own),
        ):
            finding = finding_of(check)
            if finding.ends_the_run:
                return replace(finding, detail=f"{finding.detail}, on data-parallel rank {rank}")
            if finding.outcome == "pass":
                unjudged.discard(rank)
    if unjudged:
        return Finding("skipped", f"only the text was checked on data-parallel rank {min(unjudged)}")
    return Finding("pass", f"answered on each of {len(ranks) + 1} data-parallel ranks")


def rank_count(flags: Flags) -> int:
    """The ranks that this server hands requests to."""
    return flags.facts.parallelism.ranks
