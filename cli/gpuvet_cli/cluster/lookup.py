"""Finding what a user named, and saying what to do where it cannot be found."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from http import HTTPStatus

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.base.schema import did_you_mean
from gpuvet.kube.client import ApiError, Client, Resource
from gpuvet.kube.objects import node_from
from gpuvet.kube.presets import preset_from
from gpuvet.kube.resources import NODES, PRESETS
from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node
from gpuvet.objects.selectors import lacking_labels
from gpuvet.records.causes import Cause
from gpuvet.records.preset_status import ResolvedPreset


def named_presets(client: Client, names: Sequence[str]) -> list[ResolvedPreset]:
    """With no names, every Preset."""
    with explaining(PRESETS):
        presets = {preset.name: preset for preset in map(preset_from, client.list(PRESETS))}
    for name in names:
        if name not in presets:
            hint = did_you_mean(name, presets)
            raise BadInput(
                f"there is no Preset named {name}{hint}", fix="`kubectl get presets.gpuvet.io` lists them"
            )
    return [preset for name, preset in presets.items() if not names or name in names]


def find_node(client: Client, name: str) -> Node:
    item = client.get(NODES, name) if keys.is_object_name(name) else None
    if item is None:
        raise BadInput(
            f"there is no Node named {name}", fix="`kubectl get nodes` lists them", cause=Cause.NO_SUCH_NODE
        )
    return node_from(item)


def check_names(client: Client, preset: str | None, nodes: Sequence[str]) -> ResolvedPreset | None:
    """Every name is checked before any is acted on."""
    found = named_presets(client, [preset])[0] if preset is not None else None
    for name in nodes:
        if lacking := lacking_labels(
            find_node(client, name).labels, found.spec.node_selector if found else {}
        ):
            raise BadInput(
                f"the nodeSelector of {preset} does not select {name}, which lacks {lacking}",
                fix="label the node, or widen the Preset",
            )
    return found


def server_time(client: Client) -> datetime:
    """A client learns the API server's clock from an answer, so a new one has to ask something."""
    with explaining(PRESETS):
        next(client.pages(PRESETS, limit="1"))
    return client.now()


@contextlib.contextmanager
def explaining(resource: Resource) -> Iterator[None]:
    """Gives the API server's refusal to read this kind a way out."""
    try:
        yield
    except ApiError as error:
        match error.status:
            case HTTPStatus.NOT_FOUND:
                problem = f"this cluster has no {resource.kind} kind"
                fix = "install gpuvet's chart, or upgrade it to restore a deleted CRD"
            case HTTPStatus.UNAUTHORIZED:
                problem = "the API server rejects these credentials"
                fix = "log in again, or choose another --context"
            case HTTPStatus.FORBIDDEN:
                problem, fix = str(error), f"ask for the right to get, list and watch {resource.plural}"
            case HTTPStatus.BAD_REQUEST:
                raise BadInput(str(error)) from None
            case _:
                raise
        raise CouldNotTell(problem, fix=fix) from None
