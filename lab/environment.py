"""A container's environment variables, resolved as a kubelet resolves them."""

import base64
import os
import re
from collections.abc import Mapping

from huggingface_hub.constants import HF_HUB_CACHE

from lab.api import Api, Object

_REFERENCE = re.compile(r"\$(?:\$|\(([^)]*)\))")
_FROM_HOST = re.compile(r"HF_\w+|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|(?i:(https?|all|no)_proxy)")
# A pod gets a Hub token from its Secret or not at all, and its own place to write.
_HOST_ONLY = ("HF_TOKEN", "HF_TOKEN_PATH", "HF_HOME")
_SOURCES = {"configMap": "configmaps", "secret": "secrets"}


class Waiting(Exception):
    """A container cannot start yet, for the reason that a kubelet would give."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


def env_list(values: Mapping[str, str]) -> list[Object]:
    """Return them as a container's `env`."""
    return [{"name": name, "value": value} for name, value in values.items()]


def expand(text: str, env: Mapping[str, str]) -> str:
    """Replace `$(NAME)` where NAME is known, and `$$` by `$`, in one pass."""
    return _REFERENCE.sub(lambda found: "$" if found[1] is None else env.get(found[1], found[0]), text)


def declared_env(api: Api, pod: Object, container: Object, pod_ip: str) -> dict[str, str]:
    """Return what the container's `envFrom` and `env` declare."""
    namespace = pod["metadata"]["namespace"]
    env: dict[str, str] = {}
    for entry in container.get("envFrom", []):
        for source in _SOURCES:
            if reference := entry.get(f"{source}Ref"):
                data = read_data(api, source, reference, namespace, "CreateContainerConfigError")
                env |= {entry.get("prefix", "") + key: value.decode() for key, value in data.items()}
    for entry in container.get("env", []):
        if "valueFrom" not in entry:
            env[entry["name"]] = expand(entry.get("value", ""), env)
        elif (value := _value_from(api, pod, entry["valueFrom"], pod_ip)) is not None:
            env[entry["name"]] = value
    return env


def host_env(declared: Mapping[str, str], pod_ip: str) -> dict[str, str]:
    """Return the little that a container inherits: the way to the Hub, and the host's copy of it."""
    env = {name: value for name, value in os.environ.items() if _FROM_HOST.fullmatch(name)}
    for name in (*_HOST_ONLY, "HF_HUB_CACHE"):
        env.pop(name, None)
    if "HF_HUB_CACHE" not in declared:
        env["HF_HUB_CACHE"] = HF_HUB_CACHE
    if any(name.lower().endswith("_proxy") for name in env):
        direct = filter(None, (env.get("no_proxy") or env.get("NO_PROXY"), "localhost", "127.0.0.1", pod_ip))
        env["no_proxy"] = env["NO_PROXY"] = ",".join(direct)
    return env


def read_data(api: Api, source: str, reference: Object, namespace: str, reason: str) -> dict[str, bytes]:
    """Return the content of a `configMap` or a `secret`, or wait for it unless it is optional."""
    name = reference.get("name") or reference["secretName"]
    found = api.get(_SOURCES[source], name, namespace)
    if found is None:
        if reference.get("optional"):
            return {}
        raise Waiting(reason, f'{source.lower()} "{name}" not found')
    plain = {} if source == "secret" else found.get("data", {})
    encoded = found.get("data" if source == "secret" else "binaryData", {})
    return {key: value.encode() for key, value in plain.items()} | {
        key: base64.b64decode(value) for key, value in encoded.items()
    }


def _value_from(api: Api, pod: Object, origin: Object, pod_ip: str) -> str | None:
    if "fieldRef" in origin:
        path = origin["fieldRef"]["fieldPath"]
        if path.startswith("status."):
            return pod_ip if path.startswith("status.podIP") else "127.0.0.1"
        return field_of(pod, path)
    namespace = pod["metadata"]["namespace"]
    for source in _SOURCES:
        if reference := origin.get(f"{source}KeyRef"):
            data = read_data(api, source, reference, namespace, "CreateContainerConfigError")
            if reference["key"] in data:
                return data[reference["key"]].decode()
            if reference.get("optional"):
                return None
            owner = f"{source[0].upper()}{source[1:]} {namespace}/{reference['name']}"
            raise Waiting("CreateContainerConfigError", f"couldn't find key {reference['key']} in {owner}")
    raise Waiting("CreateContainerConfigError", f"the lab does not simulate {', '.join(origin)}")


def field_of(pod: Object, path: str) -> str:
    """Return a field of the pod's metadata or spec. A label or annotation that it lacks is empty."""
    if subscript := re.fullmatch(r"metadata\.(\w+)\['(.+)'\]", path):
        return str(pod["metadata"].get(subscript[1], {}).get(subscript[2], ""))
    section, name = path.split(".")
    return str(pod[section][name])
