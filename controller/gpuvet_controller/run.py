"""One replica of the controller, from standing by to handing over."""

import logging
import os
import threading
from collections.abc import Callable

from gpuvet.kube import Client
from gpuvet_controller.leader import Leader
from gpuvet_controller.monitoring.exposition import render
from gpuvet_controller.monitoring.metrics import collect
from gpuvet_controller.monitoring.server import serve
from gpuvet_controller.runtime.election import TRIES_PER_LEASE, Election
from gpuvet_controller.settings import ControllerSettings

_log = logging.getLogger(__name__)
_COULD_NOT_TELL = 3


def run_controller(
    connect: Callable[..., Client],
    settings: ControllerSettings,
    address: str,
    port: int,
    stop: threading.Event,
) -> None:
    leader = Leader(connect(), settings)
    impatient = connect(timeout=max(settings.lease_seconds / TRIES_PER_LEASE, 2))
    election = Election(impatient, settings.namespace, settings.lease_seconds, lambda: leader.trouble)
    serve(
        address,
        port,
        lambda: render(collect(leader, election, settings.per_node_metrics)),
        lambda: election.is_connected and leader.can_work,
    )
    leader.stand_by(stop)
    if election.win(stop):
        election.keep(on_loss=_die)
        leader.work(stop)
        election.resign()


def _die() -> None:
    # A worker may be blocked in a write, and only the end of the process is sure to stop it.
    _log.error("the Lease could not be renewed; exiting before another replica takes over")
    os._exit(_COULD_NOT_TELL)
