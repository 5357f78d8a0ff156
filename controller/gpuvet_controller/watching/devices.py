"""Dynamic Resource Allocation: the GPUs that NVIDIA's driver offers, and those that claims hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from gpuvet.base.schema import Json
from gpuvet_controller.resource_claims import DRIVER


@dataclass(frozen=True, slots=True)
class Offer:
    """A ResourceSlice."""

    name: str
    node: str
    uuids: Mapping[str, str]
    """By pool and device."""


@dataclass(frozen=True, slots=True)
class Allocation:
    """A ResourceClaim that holds GPUs."""

    uid: str
    node: str
    devices: frozenset[str]


def offer_from(item: Json) -> Offer | None:
    spec, uuids = item["spec"], {}
    if spec["driver"] != DRIVER or not spec.get("nodeName"):
        return None
    for device in spec.get("devices") or ():
        attributes = device.get("attributes", {})
        if uuid := (attributes.get("uuid") or attributes.get(f"{DRIVER}/uuid", {})).get("string"):
            uuids[f"{spec['pool']['name']}/{device['name']}"] = uuid
    return Offer(item["metadata"]["name"], spec["nodeName"], uuids)


def allocation_from(item: Json) -> Allocation | None:
    allocation = item.get("status", {}).get("allocation", {})
    devices = frozenset(
        f"{result['pool']}/{result['device']}"
        for result in allocation.get("devices", {}).get("results", ())
        # A monitor's claim takes nothing from others.
        if result["driver"] == DRIVER and not result.get("adminAccess")
    )
    terms = allocation.get("nodeSelector", {}).get("nodeSelectorTerms", ())
    nodes = [name for term in terms for field in term.get("matchFields", ()) for name in field["values"]]
    return Allocation(item["metadata"]["uid"], nodes[0], devices) if devices and nodes else None


def claimable(offers: Iterable[Offer], allocations: Iterable[Allocation]) -> dict[str, bool]:
    """Whether each offered UUID is free. One GPU may be offered as several devices."""
    uuids = {device: uuid for offer in offers for device, uuid in offer.uuids.items()}
    taken = {uuids.get(device) for allocation in allocations for device in allocation.devices}
    return {uuid: uuid not in taken for uuid in uuids.values()}
