"""Requests to test again. A request is any new value in one of three annotations.

The values are never compared for order, since clocks differ and people type `now`. The report remembers the
last of each, so that removing an annotation takes no request back.
"""

from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import Recheck, Report

_COUNTED = "~"


def recheck_of(node: Node, preset: ResolvedPreset, report: Report | None) -> Recheck | None:
    """The requests so far for this Preset on this node. None where there has never been one."""
    seen = (report.rechecks or {}).get(preset.name) if report else None
    asked = {
        "of_preset": preset.request,
        "of_node": node.annotations.get(keys.RECHECK),
        "of_both": node.annotations.get(keys.RECHECK_PREFIX + preset.name),
    }
    new = {field: value for field, value in asked.items() if value and value != getattr(seen, field, None)}
    if not new:
        return seen
    if seen is None:
        return Recheck(**new, stamp=max(new.values()))
    return seen.model_copy(update={**new, "stamp": _after(seen.stamp)})


def _after(stamp: str) -> str:
    start, mark, number = stamp.rpartition(_COUNTED)
    if mark and len(number) == 6 and number.isascii() and number.isdigit() and number != "999999":
        return f"{start}{mark}{int(number) + 1:06}"
    return f"{stamp}{_COUNTED}000001"
