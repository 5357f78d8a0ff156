"""Guarded model servers: their pods, and one scripted guard on loopback that answers for all of them."""

import json
from datetime import UTC, datetime
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bench.fleet import objects
from gpuvet.base.background import start_thread
from gpuvet.base.schema import Json
from gpuvet.records import guard
from lab.install import NAMESPACE

_ADDRESS = "127.0.0.1"


class _Passing(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        self.wfile.write(json.dumps(objects.evidence("guard").to_json() | {"whole": True}).encode())

    def log_message(self, *_: object) -> None:
        """Standard error is for the benchmark's progress."""


class Guard(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__((_ADDRESS, 0), _Passing)
        start_thread("guard", self.serve_forever)


def pod(node: str, preset: str, port: int) -> Json:
    """A pod that serves exactly what the Preset describes."""
    engine = {
        "name": "engine",
        "image": objects.PINNED_IMAGE,
        "command": ["vllm", "serve", f"/models/{preset}", *objects.ARGS],
        "resources": {"limits": {"nvidia.com/gpu": "1"}},
        "volumeMounts": [{"name": "models", "mountPath": "/models"}],
    }
    watcher = {
        "name": guard.CONTAINER,
        "image": "gpuvet",
        "args": ["guard", f"--port={port}"],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": port}},
    }
    volume = {"name": "models", "persistentVolumeClaim": {"claimName": "models"}}
    return {
        "metadata": {"name": f"server-{node}", "namespace": NAMESPACE, "labels": {"serves": preset}},
        "spec": {"nodeName": node, "containers": [engine, watcher], "volumes": [volume]},
    }


def running(server: Json) -> Json:
    state = {"running": {"startedAt": datetime.now(UTC).isoformat()}}
    containers = [
        {"name": one["name"], "image": one["image"], "imageID": one["image"]}
        | {"ready": True, "restartCount": 0, "state": state}
        for one in server["spec"]["containers"]
    ]
    return {"status": objects.READY | {"podIP": _ADDRESS, "containerStatuses": containers}}
