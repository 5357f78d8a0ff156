"""The list-and-watch and the election, through a link to the real API server that can go silent."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit

import pytest

from gpuvet.kube import Client, Mirror
from gpuvet.kube.resources import CONFIG_MAPS
from gpuvet_controller.runtime.election import Election

pytestmark = pytest.mark.cluster


class Link:
    """Forwards on loopback. `silence` makes today's connections swallow everything, and stay open."""

    def __init__(self, cluster, folder):
        self._target, self.is_down, self._era = urlsplit(cluster.api.url), False, 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        url = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.write_text(cluster.kubeconfig.read_text().replace(cluster.api.url, url))
        threading.Thread(target=self._accept, daemon=True).start()

    def silence(self):
        self._era += 1

    def close(self):
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection((self._target.hostname, self._target.port))
                era = -1 if self.is_down else self._era
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._pump, args=(*ends, era), daemon=True).start()

    def _pump(self, source, sink, era):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if era == self._era:
                    sink.sendall(data)
            if era == self._era:
                sink.shutdown(socket.SHUT_WR)


@pytest.fixture
def link(cluster, tmp_path):
    with contextlib.closing(Link(cluster, tmp_path)) as link:
        yield link


@pytest.fixture
def stop():
    stop = threading.Event()
    yield stop
    stop.set()


def add(scene, name):
    scene.create(
        "configmaps", {"metadata": {"name": f"{scene.id}-{name}", "labels": scene.selector}}, "default"
    )


def mirror_of(scene, client, stop, gone):
    mirror = Mirror(
        client,
        CONFIG_MAPS,
        lambda item: item["metadata"]["name"].partition("-")[2],
        lambda old, new: new or gone.append(old),
        namespace="default",
        selectors={"labelSelector": f"test={scene.id}"},
        watch_seconds=1,
    )
    mirror.start(stop)
    assert mirror.synced.wait(60)
    return mirror


def test_a_silent_connection_is_replaced_and_nothing_is_lost(scene, link, stop):
    add(scene, "before")
    gone = []
    mirror = mirror_of(scene, Client.connect(link.kubeconfig), stop, gone)
    link.silence()
    add(scene, "after")
    scene.wait("the new object", lambda: sorted(mirror.values()) == ["after", "before"])
    assert gone == []


def test_an_expired_watch_lists_again_and_sees_what_it_missed(scene, cluster, stop, monkeypatch):
    add(scene, "kept")
    add(scene, "deleted")
    client, gone, statuses, changed = Client.connect(cluster.kubeconfig), [], [], threading.Event()
    watch = client.watch

    def from_long_ago(resource, namespace, version, *args, **selectors):
        """The first watch starts late, and from a version that the server has dropped."""
        changed.wait()
        for event in watch(resource, namespace, version if statuses else "1", *args, **selectors):
            statuses.append(event["object"].get("code"))
            yield event

    # A restarted server has no history from before its start.
    cluster.restart_apiserver()
    monkeypatch.setattr(client, "watch", from_long_ago)
    mirror = mirror_of(scene, client, stop, gone)
    cluster.delete("configmaps", f"{scene.id}-deleted", "default")
    add(scene, "new")
    changed.set()
    scene.wait("the new list", lambda: sorted(mirror.values()) == ["kept", "new"])
    assert (statuses[0], gone) == (410, ["deleted"])


def test_a_leader_behind_a_silent_connection_gives_up_before_another_leads(scene, cluster, link, stop):
    scene.create("namespaces", {"metadata": {"name": scene.id}})
    first = Election(Client.connect(link.kubeconfig, timeout=1), scene.id, 6, lambda: None)
    second = Election(Client.connect(cluster.kubeconfig, timeout=1), scene.id, 6, lambda: None)
    lost = threading.Event()
    assert first.win(stop)
    first.keep(lost.set)
    link.is_down = True
    link.silence()
    assert second.win(stop)
    assert (lost.is_set(), first.leads, second.leads) == (True, False, True)
    second.resign()
    first.resign()
    assert "holderIdentity" not in cluster.get("leases", "gpuvet-controller", scene.id)["spec"]


def test_a_quiet_watch_lasts_until_the_server_ends_it(cluster):
    client = Client.connect(cluster.kubeconfig, timeout=1)
    version = next(client.pages(CONFIG_MAPS, "kube-public"))["metadata"]["resourceVersion"]
    assert {event["type"] for event in client.watch(CONFIG_MAPS, "kube-public", version, 2)} <= {"BOOKMARK"}


@pytest.mark.parametrize("is_news", [True, False])
def test_an_own_write_is_held_at_once_and_announced_only_as_news(scene, cluster, is_news):
    client, heard = Client.connect(cluster.kubeconfig), []
    mirror = Mirror(client, CONFIG_MAPS, lambda item: item["data"], lambda _, new: heard.append(new))
    add(scene, "own")
    written = client.patch(CONFIG_MAPS, f"{scene.id}-own", {"data": {"a": "1"}}, "default")
    mirror.remember(written, is_news=is_news)
    assert mirror.get(f"{scene.id}-own") == {"a": "1"}
    assert heard == ([{"a": "1"}] if is_news else [])
