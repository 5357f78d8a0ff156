"""What the container of a reference Job does in place of a canary."""

import os

from gpuvet.base.errors import CouldNotTell
from gpuvet.engines.redact import Redactor
from gpuvet.records.causes import Cause, Undecided
from gpuvet.records.cpu_reference import message_with
from gpuvet.records.order import Order
from gpuvet_canary.cpu_reading import make_reference
from gpuvet_canary.engines import launch
from gpuvet_canary.judge.verdict import as_undecided
from gpuvet_canary.safe_log import SafeLog, Sink


def compute(order: Order, log: Sink) -> str:
    """The termination message with the reference. Whatever goes wrong is raised as Undecided."""
    safe_log = SafeLog(Redactor(os.environ, launch.effective_args(order.spec)), log, None)
    try:
        return message_with(make_reference(order.name, order.spec, safe_log.progress).to_json())
    except Exception as raised:
        is_uncoded = isinstance(raised, CouldNotTell) and not isinstance(raised, Undecided)
        error = Undecided(Cause.OUT_OF_REACH, str(raised)) if is_uncoded else as_undecided(raised)
        raise Undecided(error.cause, safe_log.clean(str(error))) from None
