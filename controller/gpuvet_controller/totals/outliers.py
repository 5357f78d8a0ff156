"""Which nodes score the fixed text unlike the rest of their fleet.

The result is only reported, and never decides: identically broken nodes could outvote a healthy one.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median_low

from gpuvet.records.causes import Cause
from gpuvet.records.report import Entry
from gpuvet.records.result import distance, steps_of

FEWEST_NODES = 3
"""Of two nodes that differ, either could be the odd one."""
_MOST_VOTERS = 31


@dataclass(frozen=True, slots=True)
class NodeSketch:
    served: int
    """Equal for nodes that served the same weights with the same settings."""
    steps: bytes
    tolerance: float


def sample_of(entry: Entry) -> NodeSketch | None:
    run = entry.last_verdict
    if (
        entry.state != "eligible"
        or entry.cause == Cause.ALLOWED
        or run is None
        or not (steps := steps_of(run.evidence.sketch or ""))
    ):
        return None
    on = run.tested_on
    return NodeSketch(
        hash((on.weights, on.commit, on.settings, len(steps))), steps, run.evidence.tolerance or math.inf
    )


def distances_from_fleet(samples: Mapping[str, NodeSketch]) -> dict[str, float]:
    """Each node's mean distance in nats from its peers' median, for nodes with enough peers."""
    groups: dict[int, dict[str, bytes]] = defaultdict(dict)
    for node in sorted(samples):
        groups[samples[node].served][node] = samples[node].steps
    distances: dict[str, float] = {}
    for group in groups.values():
        if len(group) >= FEWEST_NODES:
            # Names sort by pool, so an even stride hears every pool.
            voters = list(group.values())[:: -(-len(group) // _MOST_VOTERS)]
            usual = bytes(map(median_low, zip(*voters, strict=True)))
            known = {steps: distance(steps, usual) for steps in set(group.values())}
            distances |= {node: known[steps] for node, steps in group.items()}
    return distances
