"""A failure stays in the report, with its log, after a recheck, an edit or a pass has taken its place."""

from collections.abc import Collection, Mapping

from gpuvet.records.report import Entry, JobRef, PastFailure, Report

_MOST_KEPT = 5


def past_failures(
    before: Report, entries: Mapping[str, Entry], jobs: Collection[JobRef]
) -> tuple[PastFailure, ...]:
    """The latest first. A log goes when its Job expires, or with its Preset."""
    failures = list(before.failures or ())
    for name, entry in before.presets.items():
        if (old := entry.last_verdict) is None or old.evidence.verdict != "fail":
            continue
        new = entries[name].last_verdict if name in entries else None
        is_in_force = new and (new.tested_at, new.evidence) == (old.tested_at, old.evidence)
        # A revert brings a failure back in brief, and the whole of it is here already.
        is_kept = any((one.preset, one.run.tested_at) == (name, old.tested_at) for one in failures)
        if not (is_in_force or is_kept):
            failures.insert(0, PastFailure(preset=name, run=old))
    return tuple(
        PastFailure(preset=one.preset, run=one.run.model_copy(update={"job": None}))
        if one.run.job and not (one.run.job in jobs and one.preset in entries)
        else one
        for one in failures[:_MOST_KEPT]
    )
