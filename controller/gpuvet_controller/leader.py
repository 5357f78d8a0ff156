"""The work of the replica that leads. It starts from fresh lists, and has no state of its own."""

import logging
import threading
import time
from functools import partial

from gpuvet.kube import Client
from gpuvet_controller.reconcile.nodes import NodeReconciler
from gpuvet_controller.reconcile.presets import PresetReconciler
from gpuvet_controller.runtime.workers import Workers
from gpuvet_controller.settings import Settings
from gpuvet_controller.totals.counters import Ledger
from gpuvet_controller.totals.fleet import Fleet
from gpuvet_controller.watching.cluster import Cluster

_log = logging.getLogger(__name__)
_COUNTS_DELAY_SECONDS = 1.0
_PRESET_WORKERS = 4
_GUARD_WORKERS = 16
_SHUTDOWN_SECONDS = 5.0


class Leader:
    def __init__(self, client: Client, settings: Settings) -> None:
        cluster = self.cluster = Cluster(client, settings)
        wake_preset = partial(cluster.preset_queue.add_after, seconds=_COUNTS_DELAY_SECONDS)
        self.fleet = Fleet(wake_preset, cluster.node_queue.add, Ledger(cluster.presets.get, time.time))
        presets = PresetReconciler(client, cluster, settings, self.fleet)
        self.nodes = NodeReconciler(client, cluster, settings, self.fleet, presets)
        self.crews = {
            "nodes": Workers(cluster.node_queue, self.nodes.reconcile, settings.workers),
            "presets": Workers(cluster.preset_queue, presets.reconcile, _PRESET_WORKERS),
            "guards": Workers(cluster.guards.queue, cluster.guards.ask, _GUARD_WORKERS),
        }

    def work(self, stop: threading.Event) -> None:
        """Until told to stop. Running canaries are left for the next leader to read."""
        cluster = self.cluster
        cluster.start(stop)
        while not cluster.synced:
            if stop.wait(0.05):
                return
        _log.info(
            "leading %d nodes and %d presets", len(cluster.nodes.values()), len(cluster.presets.values())
        )
        self.fleet.expect(node.name for node in cluster.nodes.values())
        self.nodes.count_running_jobs()
        for crew in self.crews.values():
            crew.start()
        while not self.fleet.is_complete and not stop.wait(0.05):
            pass
        cluster.preset_queue.add_all(preset.name for preset in cluster.presets.values())
        stop.wait()
        for crew in self.crews.values():
            crew.stop(_SHUTDOWN_SECONDS)
