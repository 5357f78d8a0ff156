"""Finding what a user named, and saying what to do where it cannot be found."""

import contextlib
from collections.abc import Iterator, Sequence
from http import HTTPStatus

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.base.schema import did_you_mean
from gpuvet.kube.client import ApiError, Client, Resource
from gpuvet.kube.objects import node_from
from gpuvet.kube.presets import preset_from
from gpuvet.kube.resources import NODES, PRESETS
from gpuvet.objects import labels as keys
from gpuvet.objects.node import Node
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


@contextlib.contextmanager
def explaining(resource: Resource) -> Iterator[None]:
    """Gives the API server's refusal to read this kind a way out."""
    try:
        yield
    except ApiError as error:
        match error.status:
            case HTTPStatus.NOT_FOUND:
                problem, fix = f"this cluster has no {resource.kind} kind", "install gpuvet's chart first"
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
