"""The measurements. Each ratio's two sides are timed the same way, by one watch on the Nodes."""

import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial

from bench.fleet import objects
from bench.fleet.rig import PATIENCE_SECONDS, Rig, in_threads
from gpuvet.base.schema import Json
from gpuvet.kube import Mirror
from gpuvet.kube.resources import INVENTORIES, NODES, PODS, PRESETS, REPORTS
from gpuvet.objects import labels as keys
from gpuvet.records.result import CanaryResult
from gpuvet_cli.cluster import requests
from lab.install import NAMESPACE
from lab.process import Process

_BARE = "example.com/bare"

_Labelled = tuple[str, frozenset[tuple[str, str]]]


class Labels:
    """The fleet's verdict labels as a watch shows them."""

    def __init__(self, rig: Rig, stop: threading.Event) -> None:
        self.changes = Counter[str]()
        """By node."""
        self._changed = threading.Condition()
        self._holders: dict[tuple[str, str], set[str]] = {}
        mirror = Mirror(rig.client, NODES, self._trim, self._note)
        mirror.start(stop)
        mirror.synced.wait()

    def seconds_until(self, nodes: Sequence[str], key: str, value: str, act: Callable[[], object]) -> float:
        started = time.monotonic()
        act()
        with self._changed:
            holders = self._holders.setdefault((key, value), set())
            if not self._changed.wait_for(
                lambda: len(holders) >= len(nodes) and holders.issuperset(nodes), PATIENCE_SECONDS
            ):
                raise TimeoutError(f"{key}={value} did not reach every node")
        return time.monotonic() - started

    @staticmethod
    def _trim(item: Json) -> _Labelled:
        labels = item["metadata"]["labels"].items()
        return item["metadata"]["name"], frozenset((k, v) for k, v in labels if "gpuvet" in k or k == _BARE)

    def _note(self, old: _Labelled | None, new: _Labelled | None) -> None:
        if old and new:
            with self._changed:
                self.changes[new[0]] += len({key for key, _ in old[1] ^ new[1]})
                for label in new[1] - old[1]:
                    self._holders.setdefault(label, set()).add(new[0])
                self._changed.notify_all()


def reaction(rig: Rig, labels: Labels, nodes: Sequence[str], preset: str) -> tuple[float, float]:
    """The 99th percentiles: from a canary's end to its label, and of a bare patch."""
    wrong = CanaryResult(verdict="fail", cause="Gibberish", reason="it wrote commas").termination_message()
    ended = {"name": "canary", "image": objects.IMAGE, "imageID": "", "ready": False, "restartCount": 0}
    status = {
        "phase": "Failed",
        "containerStatuses": [ended | {"state": {"terminated": {"exitCode": 1, "message": wrong}}}],
    }
    ours, bare = [], []
    for node in nodes:
        requests.recheck(rig.client, preset, [node], datetime.now(UTC))
        pod = rig.wait("a canary's pod", partial(_canary_pod, rig, node))
        finish = partial(rig.plane.admin.patch, "pods", pod, {"status": status}, NAMESPACE, "status")
        ours.append(labels.seconds_until([node], keys.PRESET_PREFIX + preset, "failed", finish))
        # The Job controller and the Event are still at work, and belong to neither side.
        time.sleep(0.2)
        bare.append(labels.seconds_until([node], _BARE, "one", partial(_patch, rig, "one", node)))
    return _p99(ours), _p99(bare)


def takeover(rig: Rig, labels: Labels, leader: Process, node: str, preset: str) -> float:
    """The leader dies just after a renewal, which is the worst moment, and then a node loses a GPU."""
    fewer = objects.inventory(node, objects.GPUS_PER_NODE - 1)

    def strike() -> None:
        leader.signal(signal.SIGKILL)
        rig.wait("the leader to die", lambda: leader.exit_code is not None)
        rig.client.patch(INVENTORIES, node, {"status": fewer.to_json()})

    before = rig.lease()
    rig.wait("a renewal", lambda: rig.lease() != before)
    return labels.seconds_until([node], keys.PRESET_PREFIX + preset, "refused", strike)


def bare_rollout(rig: Rig, labels: Labels, nodes: Sequence[str]) -> float:
    return labels.seconds_until(nodes, _BARE, "all", lambda: in_threads(partial(_patch, rig, "all"), nodes))


def rollout(rig: Rig, labels: Labels, nodes: Sequence[str]) -> float:
    create = partial(rig.client.create, PRESETS, objects.preset("new"))
    return labels.seconds_until(nodes, f"{keys.PRESET_PREFIX}new", "pending", create)


def _canary_pod(rig: Rig, node: str) -> str | None:
    running = (rig.client.get(REPORTS, node) or {})["status"].get("running")
    if not running:
        return None
    selector = f"batch.kubernetes.io/controller-uid={running['job']['uid']}"
    # From the API server's cache: in etcd, a label selector reads every pod of the namespace.
    pods = rig.client.list(PODS, NAMESPACE, labelSelector=selector, resourceVersion="0")
    return next((pod["metadata"]["name"] for pod in pods), None)


def _patch(rig: Rig, value: str, node: str) -> None:
    rig.client.patch(NODES, node, {"metadata": {"labels": {_BARE: value}}})


def _p99(samples: Sequence[float]) -> float:
    return sorted(samples)[math.ceil(0.99 * len(samples)) - 1]
