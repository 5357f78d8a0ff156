import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpuvet import __version__
from lab.api import ApiError
from lab.cluster import Cluster
from lab.images import SLEEP_IMAGE
from lab.nvml import A10G, L4
from lab.tools import ROOT, TOOLS_BIN

pytestmark = pytest.mark.cluster

PYTHON_IMAGE = f"gpuvet:{__version__}"
ONE_GPU = {"limits": {"nvidia.com/gpu": 1}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    models = tmp_path_factory.mktemp("models")
    (models / "weights").write_text("host")
    with Cluster() as cluster:
        cluster.add_node("gpu", gpus=[L4, A10G], host_paths={"/models": models})
        yield cluster


def shell(script, name="main", **fields):
    return {"name": name, "image": SLEEP_IMAGE, "command": ["sh", "-c", script], **fields}


def start(cluster, name, *containers, **spec):
    spec = {"restartPolicy": "Never", "containers": containers, **spec}
    cluster.api.create("pods", {"metadata": {"name": name}, "spec": spec})


def status_when(cluster, name, holds):
    def current():
        status = cluster.get("pods", name)["status"]
        return status if status.get("containerStatuses") and holds(status) else None

    return cluster.wait_for(f"pod {name}", current)


def ended(cluster, name):
    return status_when(cluster, name, lambda status: status["phase"] in ("Succeeded", "Failed"))


def ready(cluster, name):
    return status_when(cluster, name, lambda status: status["containerStatuses"][0]["ready"])


def waiting(cluster, name, reason):
    return status_when(cluster, name, lambda status: state(status, "waiting").get("reason") == reason)


def state(status, kind):
    return status["containerStatuses"][0]["state"].get(kind, {})


def conditions(status):
    return [{"type": each["type"], "status": each["status"]} for each in status["conditions"]]


def alive(pid):
    return Path(f"/proc/{pid}").exists()


def test_a_job_sees_its_volumes_and_reports_through_the_termination_message(cluster):
    (cluster.add_claim("cache") / "weights").write_text("claim")
    cluster.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"k": "map"}})
    volumes = {
        "work": {"emptyDir": {}},
        "host": {"hostPath": {"path": "/models"}},
        "claim": {"persistentVolumeClaim": {"claimName": "cache"}},
        "config": {"configMap": {"name": "c"}},
    }
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in volumes]
    mounts[-1]["subPath"] = "k"
    script = (
        "{ cat /work/a /host/weights /claim/weights /config; echo ' $(NODE)' /host; } >/dev/termination-log"
    )
    node = {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}
    pod = {
        "restartPolicy": "Never",
        "volumes": [{"name": name, **source} for name, source in volumes.items()],
        "initContainers": [shell("printf init >/work/a", "first", volumeMounts=mounts)],
        "containers": [shell(script, env=[node], volumeMounts=mounts)],
    }
    cluster.api.create("jobs", {"metadata": {"name": "job"}, "spec": {"template": {"spec": pod}}})

    cluster.wait_for("the Job", lambda: cluster.get("jobs", "job")["status"].get("succeeded"))
    (done,) = cluster.list("pods", selector="job-name=job")
    assert state(done["status"], "terminated")["message"] == "inithostclaimmap gpu /host\n"
    cluster.delete("jobs", "job")
    cluster.wait_for("the pod's collection", lambda: not cluster.list("pods", selector="job-name=job"))


def test_volumes_follow_the_pod_and_its_secret_while_it_runs_but_for_a_sub_path(cluster):
    cluster.api.create("secrets", {"metadata": {"name": "rotated"}, "stringData": {"k": "old", "other": "x"}})
    note = {"path": "note", "fieldRef": {"fieldPath": "metadata.annotations['lab/note']"}}
    volumes = {
        "down": {"downwardAPI": {"items": [note]}},
        "key": {"secret": {"secretName": "rotated", "items": [{"key": "k", "path": "in/key"}]}},
        "maybe": {"projected": {"sources": [{"secret": {"name": "maybe", "optional": True}}]}},
    }
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in volumes]
    mounts.append({"name": "key", "mountPath": "/fixed", "subPath": "in/key"})
    show = 'echo "`cat ${1#*=}`,`cat /key/in/key`,`cat /fixed`,`ls /key`,`ls /maybe`"'
    watcher = shell(
        f"while :; do {show}; sleep 0.2; done", args=["sh", "--file=/down/note"], volumeMounts=mounts
    )
    start(
        cluster, "follower", watcher, volumes=[{"name": name, **source} for name, source in volumes.items()]
    )

    def shows(line):
        cluster.wait_for(line, lambda: cluster.logs("follower").splitlines()[-1:] == [line])

    ready(cluster, "follower")
    shows(",old,old,in,")
    cluster.patch("pods", "follower", {"metadata": {"annotations": {"lab/note": "hello"}}})
    cluster.patch("secrets", "rotated", {"stringData": {"k": "new"}})
    cluster.api.create("secrets", {"metadata": {"name": "maybe"}, "stringData": {"late": "v"}})
    shows("hello,new,old,in,late")
    cluster.delete("secrets", "rotated")
    cluster.delete("secrets", "maybe")
    cluster.patch("pods", "follower", {"metadata": {"annotations": {"lab/note": None}}})
    shows(",new,old,in,")
    cluster.delete("pods", "follower")


def test_the_lab_answers_a_headless_service_with_its_ready_pods(cluster):
    never = {"readinessProbe": {"httpGet": {"port": 1}}}
    for name, more in {"peer-a": {}, "peer-b": {}, "peer-unready": never}.items():
        spec = {"containers": [{"name": "main", "image": SLEEP_IMAGE, **more}]}
        cluster.api.create("pods", {"metadata": {"name": name, "labels": {"app": "peer"}}, "spec": spec})
    headless = {"clusterIP": "None", "selector": {"app": "peer"}}
    for name, spec in {"peers": headless, "everyone": headless | {"publishNotReadyAddresses": True}}.items():
        cluster.api.create("services", {"metadata": {"name": name}, "spec": spec})
    both = sorted(ready(cluster, name)["podIP"] for name in ("peer-a", "peer-b"))
    unready = status_when(cluster, "peer-unready", bool)["podIP"]
    expected = {
        **dict.fromkeys(
            ("peers", "peers.default", "peers.default.svc", "PEERS.default.svc.cluster.local."), both
        ),
        "everyone": sorted([*both, unready]),
        "peers.kube-system": [],
        "unknown": [],
        "127.0.0.9": ["127.0.0.9"],
        "localhost": ["127.0.0.1"],
    }
    script = """
import json, socket, sys
def look_up(name):
    try:
        return sorted({each[4][0] for each in socket.getaddrinfo(name, 80, socket.AF_INET)})
    except socket.gaierror:
        return []
# Without the lab's library these look-ups would be sent to the machine's DNS server.
assert "resolver.so" in open("/proc/self/maps").read()
print(json.dumps({name: look_up(name) for name in sys.argv[1:]}))
"""
    asker = {"name": "main", "image": PYTHON_IMAGE, "command": ["python3", "-c", script, *expected]}
    start(cluster, "asker", asker)
    ended(cluster, "asker")
    assert json.loads(cluster.logs("asker")) == expected


def test_a_long_message_loses_its_start_and_a_missing_one_falls_back_to_the_log(cluster):
    start(cluster, "long", shell("printf 'start%5000s' end >/dev/termination-log"))
    start(cluster, "silent", shell("echo oops; exit 3", terminationMessagePolicy="FallbackToLogsOnError"))
    assert state(ended(cluster, "long"), "terminated")["message"] == "end".rjust(4096)
    failure = state(ended(cluster, "silent"), "terminated")
    assert (failure["exitCode"], failure["reason"], failure["message"]) == (3, "Error", "oops\n")


def test_a_token_is_bound_to_the_node_and_held_to_rbac(cluster):
    whoami = shell(f"{TOOLS_BIN}/kubectl auth whoami -o json")
    start(cluster, "token", whoami)
    start(cluster, "no-token", shell("env"), automountServiceAccountToken=False)
    ended(cluster, "token")
    user = json.loads(cluster.logs("token"))["status"]["userInfo"]
    assert user["extra"]["authentication.kubernetes.io/node-name"] == ["gpu"]
    with pytest.raises(ApiError, match="403"):
        cluster.api_as("token").patch("nodes", "gpu", {})
    cluster.wait_for(
        "the audit log", lambda: any(w.kind == "nodes" for w in cluster.writes(user["username"]))
    )
    ended(cluster, "no-token")
    assert "KUBE" not in cluster.logs("no-token")


def test_a_container_sees_only_the_gpus_that_it_is_given(cluster):
    script = "from pynvml import *; nvmlInit(); print(nvmlDeviceGetCount())"
    count = {"name": "main", "image": PYTHON_IMAGE, "command": ["python3", "-c", script]}
    start(cluster, "one", count | {"resources": ONE_GPU})
    start(cluster, "all", count | {"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]})
    start(cluster, "none", shell("env"))
    for name in ("one", "all", "none"):
        ended(cluster, name)
    assert (cluster.logs("one"), cluster.logs("all")) == ("1\n", "2\n")
    assert "NVML" not in cluster.logs("none")


def test_a_pod_waits_for_its_image_and_then_its_secret(cluster):
    secret = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "late", "key": "k"}}}
    start(cluster, "late", shell("echo $KEY", image="late:1", env=[secret]))
    assert waiting(cluster, "late", "ImagePullBackOff")["phase"] == "Pending"
    cluster.images["late:1"] = cluster.images[SLEEP_IMAGE]
    waiting(cluster, "late", "CreateContainerConfigError")
    cluster.api.create("secrets", {"metadata": {"name": "late"}, "stringData": {"k": "v"}})
    pinned = ended(cluster, "late")["containerStatuses"][0]["imageID"]
    assert cluster.logs("late") == "v\n"

    assert cluster.images.move_tag("late:1") != pinned
    start(cluster, "pinned", shell("true", image=pinned))
    assert ended(cluster, "pinned")["containerStatuses"][0]["imageID"] == pinned


def test_a_daemon_is_ready_when_it_answers_and_restarts_when_killed(cluster):
    server = {
        "name": "main",
        "image": PYTHON_IMAGE,
        "command": ["python3", "-m", "http.server", "--bind=$(IP)", "8080"],
        "env": [{"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "ports": [{"name": "http", "containerPort": 8080}],
        "readinessProbe": {"httpGet": {"port": "http"}},
    }
    labels = {"app": "daemon"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [server]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    cluster.api.create("daemonsets", {"metadata": {"name": "daemon"}, "spec": spec})
    cluster.wait_for("readiness", lambda: cluster.get("daemonsets", "daemon")["status"]["numberReady"])

    name = cluster.list("pods", selector="app=daemon")[0]["metadata"]["name"]
    cluster.kill(name)
    status = status_when(cluster, name, lambda status: status["containerStatuses"][0]["restartCount"])
    assert status["containerStatuses"][0]["lastState"]["terminated"]["exitCode"] == 137
    cluster.delete("daemonsets", "daemon")


@pytest.mark.parametrize("kind", ["containers", "initContainers"])
def test_one_container_restarts_and_loses_readiness_while_its_neighbour_and_its_volume_stay(cluster, kind):
    name, folder = kind.lower(), cluster.add_claim(kind.lower())
    serve = "echo run >>/work/runs; wc -l </work/runs; exec python3 -m http.server --bind=$(IP) -d /claim 80"
    watcher = shell(
        f"{serve}81",
        "watcher",
        image=PYTHON_IMAGE,
        env=[{"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        volumeMounts=[{"name": each, "mountPath": f"/{each}"} for each in ("work", "claim")],
        readinessProbe={"httpGet": {"path": "/ok", "port": 8081}, "periodSeconds": 1, "failureThreshold": 2},
    )
    volumes = [
        {"name": "work", "emptyDir": {}},
        {"name": "claim", "persistentVolumeClaim": {"claimName": name}},
    ]
    beside = [watcher] if kind == "containers" else []
    sidecars = [] if beside else [watcher | {"restartPolicy": "Always"}]
    (folder / "ok").touch()
    main = shell("exec sleep 600")
    start(cluster, name, main, *beside, initContainers=sidecars, volumes=volumes, restartPolicy="Always")

    def readiness(wanted):
        status_when(cluster, name, lambda status: {"type": "Ready", "status": wanted} in conditions(status))

    readiness("True")
    neighbour = cluster.pid(name)
    (folder / "ok").unlink()
    readiness("False")
    assert cluster.logs(name, container="watcher").count('/ok HTTP/1.1" 404') >= 2
    cluster.kill(name, container="watcher")
    cluster.wait_for("its second run", lambda: "2" in cluster.logs(name, container="watcher").splitlines())
    (folder / "ok").touch()
    readiness("True")
    assert cluster.pid(name) == neighbour
    cluster.delete("pods", name)
    cluster.wait_for("the pod to go", lambda: cluster.get("pods", name) is None)


def test_deletion_sends_sigterm_and_then_kills_even_what_left_the_group(cluster):
    script = "trap 'echo term' TERM; setsid sleep 600 & echo $!; while :; do sleep 0.1; done"
    start(cluster, "stubborn", shell(script), terminationGracePeriodSeconds=1)
    ready(cluster, "stubborn")
    child = int(cluster.wait_for("the child's pid", lambda: cluster.logs("stubborn")))
    cluster.delete("pods", "stubborn")
    cluster.wait_for("the pod to go", lambda: cluster.get("pods", "stubborn") is None)
    assert "term" in cluster.logs("stubborn")
    assert not alive(child)


def test_a_deadline_fails_the_pod(cluster):
    start(cluster, "slow", {"name": "main", "image": SLEEP_IMAGE}, activeDeadlineSeconds=1)
    status = ended(cluster, "slow")
    assert (status["phase"], status["reason"]) == ("Failed", "DeadlineExceeded")


def test_removing_a_node_ends_its_pods_and_frees_its_name(cluster):
    taint = {"key": "startup", "effect": "NoSchedule"}
    cluster.add_node("brief", gpus=[L4], taints=[taint])
    assert cluster.get("nodes", "brief")["spec"]["taints"] == [taint]
    start(cluster, "lodger", {"name": "main", "image": SLEEP_IMAGE}, nodeName="brief")
    ready(cluster, "lodger")
    pid = cluster.pid("lodger")
    cluster.remove_node("brief")
    assert not alive(pid)
    assert cluster.get("pods", "lodger") is None
    cluster.add_node("brief", taints=[taint])


def test_children_die_with_a_lab_that_is_killed(tmp_path):
    script = (
        "import os, pathlib; from lab.process import Process; here = pathlib.Path(os.environ['HERE'])\n"
        "print(Process(['/bin/sleep', '600'], {}, here, here / 'log').pid, flush=True)\n"
        "os.kill(os.getpid(), 9)"
    )
    env = {**os.environ, "HERE": str(tmp_path)}
    pid = int(subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=env, capture_output=True).stdout)
    deadline = time.monotonic() + 10
    while alive(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not alive(pid)


def test_pods_outlive_an_api_server_restart(cluster):
    start(cluster, "steady", {"name": "main", "image": SLEEP_IMAGE})
    ready(cluster, "steady")
    cluster.restart_apiserver()
    cluster.kill("steady", signal=signal.SIGTERM)
    assert state(ended(cluster, "steady"), "terminated")["exitCode"] == 143
    start(cluster, "after", shell("true"), nodeName="gpu")
    assert ended(cluster, "after")["phase"] == "Succeeded"
