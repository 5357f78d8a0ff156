"""How each GPU of a node has fared: which have passed on this driver, and which are bad.

A GPU is bad once it fails the arithmetic, or fails a test that another GPU of the node passes, in the same
run or a later one. It stays bad, on any driver, until it passes or leaves.
"""

from collections.abc import Collection, Mapping, Sequence

from gpuvet.base.text import shorten
from gpuvet.gpus.inventory import Inventory
from gpuvet.planner.assignment import Assignment
from gpuvet.records.binding import Binding, Change, digest
from gpuvet.records.causes import Cause
from gpuvet.records.report import Entry, GpuFailure, GpuRecord, Run

_DRIVERS_KEPT = 4
"""A superseded pass returns with its driver, and so must the GPUs' own."""
_ABSENT_KEPT = 8
_FAILURES_KEPT = 8
_REASON_WIDTH = 300


def in_step(records: Sequence[GpuRecord], inventory: Inventory | None) -> Sequence[GpuRecord]:
    """One record for each GPU that is there. A bad one that has left is remembered, since it may return."""
    if inventory is None or inventory.claim.status == "unknown":
        return records
    if not all(gpu.uuid for gpu in inventory.gpus):
        return records
    known, present = {record.uuid: record for record in records}, []
    for gpu in inventory.gpus:
        record = known.pop(gpu.uuid or "", None) or GpuRecord(uuid=gpu.uuid or "", index=gpu.index)
        place = gpu.index, gpu.pci_address or record.pci_address, gpu.serial or record.serial, None
        if place != (record.index, record.pci_address, record.serial, record.absent):
            fields = "index", "pci_address", "serial", "absent"
            record = record.model_copy(update=dict(zip(fields, place, strict=True)))
        present.append(record)
    absent = [record.model_copy(update={"absent": True}) for record in known.values() if record.is_bad]
    return [*present, *absent[:_ABSENT_KEPT]]


def after_run(
    records: Sequence[GpuRecord], inventory: Inventory | None, preset: str, run: Run, presets: Collection[str]
) -> Sequence[GpuRecord]:
    """`presets` are all that select the node."""
    if (named := run.evidence.gpus) is None:
        return records
    records, passed, exam = in_step(records, inventory), named.passed or (), _exam(run.tested_on)
    failure = GpuFailure(
        preset=preset,
        cause=run.evidence.cause,
        reason=shorten(run.evidence.reason, _REASON_WIDTH),
        at=run.tested_at,
        exam=exam,
    )
    # Where all that pass now had failed too, the fault was in something that has since been mended.
    has_control = any(one.uuid in passed and not _failure_in(one, preset, exam) for one in records)

    def moved(record: GpuRecord) -> GpuRecord:
        may_replace = not record.is_bad or may_clear(record, preset, presets)
        of_others = [one for one in record.failures if one.preset != preset and one.preset in presets]
        if record.uuid in passed:
            if may_replace:
                record = _having(record, [] if record.is_bad else of_others)
            return _passing(record, run.tested_on.driver)
        if record.uuid in (named.bad or ()) and may_replace:
            return _blamed(record, failure)
        if record.uuid in (named.failed or ()) and not record.is_bad:
            return _having(record, [failure, *of_others])
        if passed and not record.is_bad and (same := _failure_in(record, preset, exam)):
            # With no exam, it still calls for a test of this GPU, and no later pass can make it bad.
            mended = same.model_copy(update={"exam": ""})
            return _blamed(record, same) if has_control else _having(record, [mended, *of_others])
        return record

    return [moved(record) for record in records]


def with_whole_passes(
    records: Sequence[GpuRecord],
    inventory: Inventory | None,
    entries: Mapping[str, Entry],
    assignments: Mapping[str, Assignment],
) -> Sequence[GpuRecord]:
    """An engine that takes every GPU has tested them all, even if a guard or an old canary named none."""
    if inventory is None or any(gpu.mig_enabled for gpu in inventory.gpus):
        return records
    for name, assignment in assignments.items():
        run = entries[name].last_verdict
        if run is None or run.evidence.verdict != "pass" or run.evidence.gpus:
            continue
        is_current = assignment.binding.change_since(run.tested_on) <= Change.RECHECK
        if is_current and assignment.target and assignment.spec.gpus == len(inventory.gpus):
            return [_passing(record, run.tested_on.driver) for record in in_step(records, inventory)]
    return records


def may_clear(record: GpuRecord, preset: str, presets: Collection[str]) -> bool:
    """Another model may never reach the fault that one has found. Every canary does the arithmetic."""
    failure = record.failure
    if failure is None or failure.cause == Cause.ARITHMETIC:
        return True
    return failure.preset == preset or failure.preset not in presets


def bad_gpus(records: Sequence[GpuRecord]) -> str | None:
    """Why the node fails every Preset, if it does."""
    bad = [(one, one.failure) for one in records if one.failure and one.failure.bad and not one.absent]
    if not bad:
        return None
    first, failure = bad[0]
    others = f" and {len(bad) - 1} more are" if len(bad) > 1 else " is"
    return f"{first}{others} bad, as the canary of {failure.preset} found: {failure.reason}"


def tally(records: Sequence[GpuRecord], driver: str | None) -> tuple[int, int]:
    """How many GPUs have passed on that driver, and how many there are."""
    present = [record for record in records if not record.absent]
    return sum(record.has_passed(driver) for record in present), len(present)


def _exam(binding: Binding) -> str:
    """A recheck pins the image again, so the same tag may be another build."""
    image = binding.image_digest or binding.image
    return digest([binding.driver, binding.weights, binding.commit, image, binding.settings])


def _failure_in(record: GpuRecord, preset: str, exam: str) -> GpuFailure | None:
    return next((one for one in record.failures if (one.preset, one.exam) == (preset, exam)), None)


def _having(record: GpuRecord, failures: Sequence[GpuFailure]) -> GpuRecord:
    earlier = tuple(failures[1:_FAILURES_KEPT]) or None
    return record.model_copy(update={"failure": next(iter(failures), None), "earlier_failures": earlier})


def _passing(record: GpuRecord, driver: str | None) -> GpuRecord:
    if (driver or "") in record.passed_on or record.absent:
        return record
    return record.model_copy(update={"passed_on": (driver or "", *record.passed_on)[:_DRIVERS_KEPT]})


def _blamed(record: GpuRecord, failure: GpuFailure) -> GpuRecord:
    return _having(record, [failure.model_copy(update={"bad": True})])
