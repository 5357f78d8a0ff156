"""What an operator asks of the controller. Each request is an annotation, so it survives any restart."""

import json
import time
from collections.abc import Sequence
from datetime import datetime, timedelta

from gpuvet.base.errors import CouldNotTell
from gpuvet.kube.client import Client, Resource
from gpuvet.kube.presets import preset_from
from gpuvet.kube.resources import CONFIG_MAPS, NODES, PRESETS
from gpuvet.objects import labels as keys
from gpuvet.records.allowance import Allowance
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet_cli.cluster.lookup import check_names, find_node

_POLL_SECONDS = 0.25


def recheck(client: Client, preset: str | None, nodes: Sequence[str], now: datetime) -> str:
    """Returns the value written, which is one that the controller has not seen there."""
    found = check_names(client, preset, nodes)
    key = keys.RECHECK_PREFIX + preset if preset and nodes else keys.RECHECK
    taken = {find_node(client, node).annotations.get(key) for node in nodes}
    taken |= {found.recheck, found.status.recheck} if found else set()
    while (value := now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")) in taken:
        now += timedelta(microseconds=1)
    if preset and not nodes:
        _annotate(client, PRESETS, preset, key, value)
    for node in nodes:
        _annotate(client, NODES, node, key, value)
    return value


def taken_up(client: Client, name: str, value: str, seconds: float) -> ResolvedPreset | None:
    """The Preset, once its status holds that request. None if the time runs out."""
    deadline = time.monotonic() + seconds
    while True:
        item = client.get(PRESETS, name)
        preset = preset_from(item) if item else None
        if preset and preset.status.recheck == value:
            return preset
        if preset is None or preset.recheck != value:
            raise CouldNotTell(
                f"the request on {name} was removed or overwritten before the controller took it",
                fix="ask again",
            )
        if time.monotonic() >= deadline:
            return None
        time.sleep(_POLL_SECONDS)


def allow(client: Client, preset: str, nodes: Sequence[str], allowance: Allowance | None) -> None:
    check_names(client, preset if allowance else None, nodes)
    for node in nodes:
        _annotate(
            client,
            NODES,
            node,
            keys.ALLOW_PREFIX + preset,
            json.dumps(allowance.to_json()) if allowance else None,
        )


def pause(client: Client, reason: str | None) -> None:
    found = list(client.list(CONFIG_MAPS, fieldSelector=f"metadata.name={keys.CONTROLLER}"))
    if not found:
        raise CouldNotTell(
            f"no namespace has a ConfigMap {keys.CONTROLLER}", fix="is gpuvet's chart installed?"
        )
    for item in found:
        _annotate(client, CONFIG_MAPS, keys.CONTROLLER, keys.PAUSED, reason, item["metadata"]["namespace"])


def _annotate(
    client: Client, resource: Resource, name: str, key: str, value: str | None, namespace: str | None = None
) -> None:
    client.patch(resource, name, {"metadata": {"annotations": {key: value}}}, namespace)
