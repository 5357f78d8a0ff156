"""A canary's result as text for a terminal."""

import shutil
import textwrap
from collections.abc import Iterator

from gpuvet.records.result import CanaryResult, Probe
from gpuvet_cli.render.evidence import measure, phases

_NARROWEST = 60


def describe(result: CanaryResult, columns: int | None = None) -> Iterator[str]:
    width = max(columns or shutil.get_terminal_size().columns, _NARROWEST)
    cause = f" ({result.cause})" if result.cause else ""
    yield from _wrap("", f"{result.verdict}{cause}: {result.reason}", width)
    for rows in (list(_probe_rows(result.probes)), list(_evidence_rows(result))):
        if rows:
            yield ""
        for label, text in rows:
            yield from _wrap(f"  {label:<{max(len(label) for label, _ in rows)}}  ", text, width)


def _wrap(label: str, text: str, width: int) -> list[str]:
    indent = " " * len(label)
    lines = textwrap.wrap(text, width, initial_indent=label, subsequent_indent=indent, break_on_hyphens=False)
    return lines or [label.rstrip()]


def _probe_rows(probes: tuple[Probe, ...]) -> Iterator[tuple[str, str]]:
    names = max((len(probe.name) for probe in probes), default=0)
    for probe in probes:
        # The reason above has already said what went wrong.
        detail = "" if probe.outcome == "error" else probe.detail or ""
        took = f"{probe.seconds:.1f}s" if probe.seconds else ""
        figure = "" if probe.limit is None else measure(probe)
        notes = "; ".join(filter(None, (figure, took)))
        yield f"{probe.name:<{names}}  {probe.outcome}", f"{detail} ({notes})".lstrip() if notes else detail
        if probe.excerpt and probe.outcome != "pass":
            yield "", f'"{probe.excerpt}"'


def _evidence_rows(result: CanaryResult) -> Iterator[tuple[str, str]]:
    yield from (("warning", warning) for warning in result.warnings or ())
    if result.engine.release:
        yield "engine", result.engine.release
    yield from (("kernel", kernel) for kernel in result.engine.kernels)
    yield from (("fallback", fallback) for fallback in result.engine.fallbacks)
    for outcome, uuids in (result.gpus.to_json() if result.gpus else {}).items():
        yield from (("GPU", f"{uuid} {outcome}") for uuid in uuids)
    if cost := result.cost:
        yield "cost", f"{cost.prompt_tokens:,} prompt tokens, {cost.decode_steps:,} decode steps"
    if result.seconds:
        yield "time", phases(result.seconds)
