"""What an engine's /metrics page says, read once into plain values."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

_IN_HAND = ("num_requests_running", "num_requests_waiting", "num_running_reqs", "num_queue_reqs")
_CACHE_HITS = ("prefix_cache_hits_total", "gpu_prefix_cache_hits_total")
_WORK = ("request_success_total", "num_requests_total", "generation_tokens_total", "prompt_tokens_total")
_OTHERS = ("process_start_time_seconds", "cache_config_info", "engine_sleep_state", "spec_decode_")
_WANTED = re.compile(
    rf"^(?:\w+:)?(?:{'|'.join((*_IN_HAND, *_CACHE_HITS, *_WORK, *_OTHERS))}).*\n?", re.MULTILINE
)
"""A page is mostly histograms, which would take a guard's share of a core to parse."""


@dataclass(frozen=True)
class EngineMetrics:
    """Each figure is added up over the engine's ranks, and is None where the page does not have it."""

    started: float | None = None
    work: Mapping[str, float] = field(default_factory=dict)
    """The counters of requests and tokens, by their names without the engine's prefix."""
    in_hand: float | None = None
    """Requests that are running or waiting."""
    cache_hits: float | None = None
    cache_is_off: bool = False
    speculates: bool = False
    is_asleep: bool | None = None


def read_metrics(page: str) -> EngineMetrics:
    """A page that does not parse counts as no metrics."""
    samples: defaultdict[str, list[Sample]] = defaultdict(list)
    try:
        for family in text_string_to_metric_families("".join(_WANTED.findall(page))):
            for sample in family.samples:
                if math.isfinite(sample.value):
                    samples[sample.name.rpartition(":")[2]].append(sample)
    except (ValueError, IndexError, OverflowError):
        return EngineMetrics()

    def total(*names: str) -> float | None:
        values = [sample.value for name in names for sample in samples.get(name, ())]
        return sum(values) if values else None

    caches = samples.get("cache_config_info", ())
    awake = [s.value for s in samples.get("engine_sleep_state", ()) if s.labels.get("sleep_state") == "awake"]
    return EngineMetrics(
        started=total("process_start_time_seconds"),
        work={name: count for name in _WORK if (count := total(name)) is not None},
        in_hand=total(*_IN_HAND),
        cache_hits=total(*_CACHE_HITS),
        cache_is_off=any(cache.labels.get("enable_prefix_caching") == "False" for cache in caches),
        is_asleep=not all(awake) if awake else None,
        speculates=any(name.startswith("spec_decode_") for name in samples),
    )
