"""The guard's container. The chart's injection policy makes the same one, and a test holds them together."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from gpuvet.base.schema import Json
from gpuvet.records import guard

KEY_VARIABLE = "VLLM_API_KEY"
VOLUME: Json = {"name": guard.CONTAINER, "emptyDir": {}}

_LOOPBACK = {"127.0.0.1": "127.0.0.1", "localhost": "127.0.0.1", "::1": "[::1]"}


@dataclass(frozen=True)
class Options:
    image: str
    audit: bool = False
    interval: int | None = None


@dataclass(frozen=True)
class Watched:
    port: int
    host: str
    taken_ports: Collection[int]
    key: Json | None
    """The `value` or `valueFrom` of the engine's API key."""
    spec: str | None
    path: str = ""


def guard_container(engine: Watched, options: Options) -> Json:
    port = next(port for port in count(guard.PORT) if port != engine.port and port not in engine.taken_ports)
    url = f"http://{_LOOPBACK.get(engine.host, '$(POD_IP)')}:{engine.port}{engine.path}"
    return {
        "name": guard.CONTAINER,
        "image": options.image,
        "args": [
            *("guard", "--url", url, "--host", "$(POD_IP)", "--port", str(port)),
            *(() if options.interval is None else ("--interval", str(options.interval))),
            *(("--audit",) if options.audit else ()),
        ],
        "env": [
            {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            {"name": "NVIDIA_VISIBLE_DEVICES", "value": "void"},
            *([{"name": KEY_VARIABLE, **engine.key}] if engine.key else []),
            *([{"name": guard.SPEC_VARIABLE, "value": engine.spec}] if engine.spec else []),
        ],
        "ports": [{"name": guard.PORT_NAME, "containerPort": port, "protocol": "TCP"}],
        # A 503 comes at once, so four take 8 s. A starved guard has 40 s before it counts as unready.
        "readinessProbe": {
            "httpGet": {"path": "/readyz", "port": port},
            "periodSeconds": 2,
            "timeoutSeconds": 10,
            "failureThreshold": 4,
        },
        "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
        # The image's own user is numeric, and OpenShift rejects a fixed one.
        "securityContext": {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumeMounts": [{"name": VOLUME["name"], "mountPath": "/tmp"}],
    }


def unprivileged(container: Json) -> Json:
    """For a pod that runs all of its containers as root, where the kubelet would refuse to start this one."""
    return container | {"securityContext": container["securityContext"] | {"runAsUser": 65532}}
