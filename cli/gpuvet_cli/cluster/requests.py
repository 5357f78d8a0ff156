"""What an operator asks of the controller. Each request is an annotation, so it survives any restart."""

import json
from collections.abc import Sequence
from datetime import datetime

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.kube.client import Client, Resource
from gpuvet.kube.resources import CONFIG_MAPS, NODES, PRESETS
from gpuvet.objects import labels as keys
from gpuvet.objects.selectors import lacking_labels
from gpuvet.records.allowance import Allowance
from gpuvet_cli.cluster.lookup import find_node, named_presets


def recheck(client: Client, preset: str | None, nodes: Sequence[str], now: datetime) -> None:
    _check(client, preset, nodes)
    when = now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    if preset and not nodes:
        _annotate(client, PRESETS, preset, keys.RECHECK, when)
    for node in nodes:
        _annotate(client, NODES, node, keys.RECHECK_PREFIX + preset if preset else keys.RECHECK, when)


def allow(client: Client, preset: str, nodes: Sequence[str], allowance: Allowance | None) -> None:
    _check(client, preset if allowance else None, nodes)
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


def _check(client: Client, preset: str | None, nodes: Sequence[str]) -> None:
    """Every name is checked before any is acted on."""
    selector = named_presets(client, [preset])[0].spec.node_selector if preset is not None else {}
    for name in nodes:
        if lacking := lacking_labels(find_node(client, name).labels, selector):
            raise BadInput(
                f"the nodeSelector of {preset} does not select {name}, which lacks {lacking}",
                fix="label the node, or widen the Preset",
            )


def _annotate(
    client: Client, resource: Resource, name: str, key: str, value: str | None, namespace: str | None = None
) -> None:
    client.patch(resource, name, {"metadata": {"annotations": {key: value}}}, namespace)
