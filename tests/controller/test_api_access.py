"""The client's clock and a mirror's recovery, over an API in memory."""

import copy
import threading

import pytest

from gpuvet.kube import ApiError, Mirror
from gpuvet.kube.resources import NODES
from tests.controller.simulation.api import Api, Clock, MemoryClient


@pytest.mark.parametrize("step", [3600, -3600])
def test_the_time_is_the_servers_though_the_local_clock_steps(monkeypatch, step):
    clock = Clock()
    clock.skew = 900
    monkeypatch.setattr("gpuvet.kube.client.time", clock)
    client = MemoryClient(Api(clock))
    client.create(NODES, {"metadata": {"name": "n"}})
    clock.skew, clock.seconds = step, clock.seconds + 5
    assert client.now().timestamp() == pytest.approx(clock.seconds, abs=1)


def test_a_mirror_goes_back_with_a_restored_etcd_and_follows_it_from_there(monkeypatch):
    api, stop = Api(Clock()), threading.Event()

    def put(name, driver):
        return api.put("nodes", {"metadata": {"name": name}, "driver": driver})

    put("old", "580")
    backup = copy.deepcopy((api.version, api.objects, api.log))
    for name in ("old", "new") * 5:
        put(name, "590")

    def restore():
        api.version, api.objects, api.log = backup
        raise ApiError(0, "connection refused")

    client, seen = MemoryClient(api), []
    watch, events = client.watch, iter([restore, lambda: put("old", "600"), stop.set])

    def watch_after_the_next_event(*args):
        next(events)()
        return watch(*args)

    monkeypatch.setattr(client, "watch", watch_after_the_next_event)
    mirror = Mirror(client, NODES, lambda item: item["driver"], lambda old, new: seen.append((old, new)))
    mirror.start(stop)
    assert stop.wait(30)
    assert seen[2:] == [("590", "580"), ("590", None), ("580", "600")]
