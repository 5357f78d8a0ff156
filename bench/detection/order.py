"""Running the probes for a kind of fault before the others, which on a CPU take a minute to pass.

Every probe still runs once unless one fails, so a fault gets the same chances as in the usual order.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from bench.detection.groups import Group
from gpuvet_canary.probes import suite
from gpuvet_canary.probes.runner import Check
from gpuvet_canary.probes.subject import Subject

AIMED = {
    Group.SAMPLER: ("temperature", "top-k", "top-p", "greedy"),
    Group.STREAM: ("stream",),
    Group.STOP: ("stop-string",),
    Group.SCHEMA: ("json-schema",),
    Group.TEXT: ("non-ascii",),
    Group.TURNS: ("earlier-turns",),
    Group.LORA: ("adapters",),
    Group.BATCH: ("batch", "batch-sizes"),
    Group.LONG: ("long-prompt", "late-text"),
    Group.HIT: ("long-prompt", "late-text", "prefix-cache"),
}


@contextmanager
def aimed_first(group: Group) -> Iterator[None]:
    usual, first = suite.on_one_rank, ("fixed-text", *AIMED.get(group, ()))

    def reordered(subject: Subject, saving: bool) -> list[Check]:
        return sorted(usual(subject, saving), key=lambda check: check.name not in first)

    with patch.object(suite, "on_one_rank", reordered):
        yield
