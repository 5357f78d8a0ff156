"""Reading gpuvet's own state. What the user has no right to read keeps its default."""

import contextlib
from dataclasses import replace
from datetime import datetime, timedelta
from http import HTTPStatus

import yaml

from gpuvet.base.errors import CouldNotTell
from gpuvet.base.schema import Json
from gpuvet.kube.client import ApiError, Client
from gpuvet.kube.resources import CONFIG_MAPS, DAEMON_SETS, LEASES
from gpuvet.objects import labels as keys
from gpuvet.objects.selectors import Affinity
from gpuvet.planner.policy import Policy
from gpuvet.records.trouble import ControllerTrouble
from gpuvet_cli.fleet.installation import Installation

_SLACK = timedelta(seconds=5)
"""The API server gives its time in whole seconds, and a cluster may have several."""


def read_installation(client: Client) -> Installation:
    found = Installation()
    with contextlib.suppress(ApiError):
        for item in client.list(CONFIG_MAPS, fieldSelector=f"metadata.name={keys.CONTROLLER}"):
            metadata = item["metadata"]
            paused = metadata.get("annotations", {}).get(keys.PAUSED)
            found = Installation(metadata["namespace"], _policy_in(item), paused)
    with contextlib.suppress(ApiError):
        for item in client.list(DAEMON_SETS, labelSelector=keys.component_selector("agent")):
            spec = item["spec"]["template"]["spec"]
            affinity = Affinity.model_validate(spec.get("affinity") or {})
            found = replace(found, agent_selector=spec.get("nodeSelector") or {}, agent_affinity=affinity)
    return with_controller(client, found)


def with_controller(client: Client, found: Installation) -> Installation:
    """The same, with what the controller's Lease says now."""
    try:
        own = client.get(LEASES, keys.CONTROLLER, found.namespace)
        leases = [own] if own else list(client.list(LEASES, fieldSelector=f"metadata.name={keys.CONTROLLER}"))
    except ApiError as error:
        if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            raise
        return replace(found, is_lease_hidden=True)
    held = next((lease for lease in leases if _is_renewed(lease, client.now())), None)
    note = held["metadata"].get("annotations", {}).get(keys.TROUBLE) if held else None
    trouble = ControllerTrouble.read(note) if note else None
    return replace(found, is_leaderless=held is None, trouble=trouble, is_lease_hidden=False)


def behind(client: Client, error: CouldNotTell) -> Installation:
    """What gpuvet says of itself, where that may be why a command could not tell."""
    with contextlib.suppress(ApiError):
        # With no answer from the API server, asking again would only take as long again.
        if not isinstance(error, ApiError):
            return read_installation(client)
    return Installation()


def _policy_in(config_map: Json) -> Policy:
    try:
        policy = yaml.safe_load(config_map["data"]["settings.yaml"])["policy"]
        # Another release's chart may have fields that this one lacks.
        known = {each.alias for each in Policy.model_fields.values()}
        return Policy.model_validate({key: value for key, value in policy.items() if key in known})
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError):
        return Policy()


def _is_renewed(lease: Json, now: datetime) -> bool:
    spec = lease.get("spec", {})
    if not (spec.get("holderIdentity") and spec.get("renewTime")):
        return False
    term = timedelta(seconds=spec.get("leaseDurationSeconds", 0))
    return now < datetime.fromisoformat(spec["renewTime"]) + term + _SLACK
