"""Running the probes for a kind of fault before the others, which on a CPU take a minute to pass.

Every probe still runs once unless one fails, so a fault gets the same chances as in the usual order.
"""

from bench.detection.groups import Group
from gpuvet_canary.probes.spec import Occasion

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


def aimed_first(group: Group) -> Occasion:
    return Occasion(first=("known-answer", "fixed-text", *AIMED.get(group, ())))
