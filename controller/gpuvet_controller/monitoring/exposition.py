"""Prometheus's text format, a piece at a time: whole, a large fleet's samples take tens of megabytes."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_SAMPLES_PER_PIECE = 1000

Sample = tuple[Mapping[str, str], float]


@dataclass(frozen=True)
class Family:
    name: str
    help: str
    samples: Iterable[Sample]
    kind: Literal["gauge", "counter"] = "gauge"

    def pieces(self) -> Iterator[Metric]:
        samples = iter(self.samples)
        while batch := list(itertools.islice(samples, _SAMPLES_PER_PIECE)):
            piece = Metric(self.name.removesuffix("_total"), self.help, self.kind)
            for labels, value in batch:
                piece.add_sample(self.name, {key: text for key, text in labels.items() if text}, value)
            yield piece


@dataclass(frozen=True)
class _Only(Collector):
    metric: Metric

    def collect(self) -> list[Metric]:
        return [self.metric]


def render(families: Iterable[Family | Metric]) -> Iterator[bytes]:
    for family in families:
        for index, piece in enumerate(family.pieces() if isinstance(family, Family) else [family]):
            text = generate_latest(_Only(piece))
            # HELP and TYPE may appear only once for a name.
            yield text.split(b"\n", 2)[2] if index else text
