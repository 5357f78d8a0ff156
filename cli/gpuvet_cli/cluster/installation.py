"""Reading gpuvet's own state. What the user has no right to read keeps its default."""

import contextlib
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import yaml

from gpuvet.base.schema import Json
from gpuvet.kube.client import ApiError, Client
from gpuvet.kube.resources import CONFIG_MAPS, DAEMON_SETS, LEASES
from gpuvet.objects import labels as keys
from gpuvet.objects.selectors import Affinity
from gpuvet.planner.policy import Policy
from gpuvet_cli.fleet.installation import Installation

_CLOCK_SKEW = timedelta(minutes=1)


def read_installation(client: Client) -> Installation:
    found = Installation()
    with contextlib.suppress(ApiError):
        for item in client.list(CONFIG_MAPS, fieldSelector=f"metadata.name={keys.CONTROLLER}"):
            metadata = item["metadata"]
            paused = metadata.get("annotations", {}).get(keys.PAUSED)
            found = Installation(metadata["namespace"], _policy_in(item), paused)
    with contextlib.suppress(ApiError):
        leases = client.list(LEASES, fieldSelector=f"metadata.name={keys.CONTROLLER}")
        found = replace(found, is_leaderless=not any(map(_is_renewed, leases)))
    with contextlib.suppress(ApiError):
        for item in client.list(DAEMON_SETS, labelSelector=keys.component_selector("agent")):
            spec = item["spec"]["template"]["spec"]
            affinity = Affinity.model_validate(spec.get("affinity") or {})
            found = replace(found, agent_selector=spec.get("nodeSelector") or {}, agent_affinity=affinity)
    return found


def _policy_in(config_map: Json) -> Policy:
    try:
        policy = yaml.safe_load(config_map["data"]["settings.yaml"])["policy"]
        # Another release's chart may have fields that this one lacks.
        known = {each.alias for each in Policy.model_fields.values()}
        return Policy.model_validate({key: value for key, value in policy.items() if key in known})
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError):
        return Policy()


def _is_renewed(lease: Json) -> bool:
    spec = lease.get("spec", {})
    if not (spec.get("holderIdentity") and spec.get("renewTime")):
        return False
    term = timedelta(seconds=spec.get("leaseDurationSeconds", 0))
    return datetime.now(UTC) < datetime.fromisoformat(spec["renewTime"]) + term + _CLOCK_SKEW
