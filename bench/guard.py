"""The time from an empty node to a Ready replica: unguarded, guarded, and by a canary Job and then a pod."""

import re
import sys
import time
from pathlib import Path

import requests
from prometheus_client.parser import text_string_to_metric_families

from gpuvet.records.guard import CONTAINER, PORT
from gpuvet_canary.guard.later import MOST_DECODE_STEPS, MOST_PROMPT_TOKENS
from lab.api import Object
from lab.checkpoints import healthy_checkpoint
from lab.cluster import Cluster
from lab.install import NAMESPACE, add_gpu_node, install_chart, labels_of, preset, state_of
from lab.main_job import _CPU_ENV, _CPU_FLAGS, VERDICT_SECONDS
from lab.nvml import L4

_NODE = "l4"
_VOLUMES = [{"name": "model", "hostPath": {"path": "/models/chat"}}]
_MOUNTS = [{"name": "model", "mountPath": "/model"}]
_POD_IP = {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}


def _probe(path: str, port: int) -> Object:
    return {"httpGet": {"path": path, "port": port}, "periodSeconds": 1}


def _serve(cluster: Cluster, name: str, image: str, *others: Object) -> dict[str, float]:
    """Seconds until each container was ready."""
    engine = {
        "name": "engine",
        "image": image,
        "command": ["vllm", "serve", "/model", "--host=$(POD_IP)", *_CPU_FLAGS],
        "env": [_POD_IP, *_CPU_ENV],
        "volumeMounts": _MOUNTS,
        "resources": {"limits": {"nvidia.com/gpu": 1}},
        "readinessProbe": _probe("/health", 8000),
    }
    spec = {"containers": [engine, *others], "volumes": _VOLUMES, "terminationGracePeriodSeconds": 1}
    start = time.monotonic()
    cluster.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    ready: dict[str, float] = {}

    def is_ready() -> bool:
        status = (cluster.get("pods", name, "default") or {}).get("status", {})
        for container in status.get("containerStatuses", []):
            if container["ready"]:
                ready.setdefault(container["name"], time.monotonic() - start)
        return len(ready) > len(others)

    cluster.wait_for(f"{name} to be Ready", is_ready, VERDICT_SECONDS, every=0.25)
    return ready


def _metric(cluster: Cluster, name: str, **labels: str) -> float:
    page = requests.get(f"http://{cluster.address('guarded')}:{PORT}/metrics", timeout=10).text
    samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
    return next(s.value for s in samples if (s.name, s.labels) == (f"gpuvet_guard_{name}", labels))


def _guarded(cluster: Cluster, engine_image: str) -> tuple[float, list[tuple[str, float, float]]]:
    """The time to Ready, and each figure with its target."""
    guard = {
        "name": CONTAINER,
        "image": cluster.list("daemonsets", NAMESPACE)[0]["spec"]["template"]["spec"]["containers"][0][
            "image"
        ],
        "command": ["gpuvet", "guard", "--url=http://$(POD_IP):8000", "--host=$(POD_IP)", "--interval=3"],
        "env": [_POD_IP],
        "readinessProbe": _probe("/readyz", PORT),
    }
    ready = _serve(cluster, "guarded", engine_image, guard)
    probes = _metric(cluster, "last_check_duration_seconds", suite="whole")
    checks = cluster.wait_for(
        "a later check", lambda: _metric(cluster, "checks_total", suite="light", outcome="pass"), 120
    )
    steps, tokens = (_metric(cluster, f"{n}_total", suite="light") for n in ("decode_steps", "prompt_tokens"))
    status = Path(f"/proc/{cluster.pid('guarded', container=CONTAINER)}/status").read_text()
    return max(ready.values()), [
        (f"seconds beyond its {probes:.1f} s of probes", ready[CONTAINER] - ready["engine"] - probes, 3),
        ("peak MiB", int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024, 64),
        ("decode steps an interval", steps / checks, MOST_DECODE_STEPS),
        ("prompt tokens an interval", tokens / checks, MOST_PROMPT_TOKENS),
    ]


def main() -> int:
    with Cluster() as cluster:
        install_chart(cluster, {})
        add_gpu_node(cluster, _NODE, [L4], {}, host_paths={"/models/chat": healthy_checkpoint()})
        cluster.wait_for("the agent", lambda: "gpuvet.io/claim" in labels_of(cluster, _NODE), 60)
        pod = {"volumes": _VOLUMES, "volumeMounts": _MOUNTS}
        start = time.monotonic()
        cluster.apply(preset("chat", model="/model", args=_CPU_FLAGS, env=_CPU_ENV, pod=pod))
        job = cluster.wait_for("the canary Job", lambda: cluster.list("jobs", NAMESPACE))[0]
        image = job["spec"]["template"]["spec"]["containers"][0]["image"]
        cluster.wait_for(
            "a pass", lambda: state_of(cluster, _NODE, "chat") == "eligible", VERDICT_SECONDS, every=0.5
        )
        by_job = time.monotonic() - start
        # The pod that follows a Job is an unguarded one, so one start measures both.
        unguarded = _serve(cluster, "unguarded", image)["engine"]
        print(f"unguarded: {unguarded:.1f} s\nJob, then the pod: {by_job + unguarded:.1f} s", flush=True)
        cluster.kubectl("delete", "pod", "unguarded")
        guarded, figures = _guarded(cluster, image)
    print(f"guarded: {guarded:.1f} s")
    for name, figure, target in figures:
        print(f"{name}: {figure:.1f}, target {target}: {'met' if figure <= target else 'MISSED'}")
    return int(any(figure > target for _, figure, target in figures))


if __name__ == "__main__":
    sys.exit(main())
