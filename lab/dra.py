"""What NVIDIA's driver for Dynamic Resource Allocation does: it offers GPUs, and hands over the claimed."""

from lab.api import Api, Object
from lab.node import Node

DRIVER = DEVICE_CLASS = "gpu.nvidia.com"


def publish(api: Api, node: Node) -> None:
    if api.get("deviceclasses", DEVICE_CLASS) is None:
        whole = f"device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == 'gpu'"
        spec = {"selectors": [{"cel": {"expression": whole}}]}
        api.create("deviceclasses", {"metadata": {"name": DEVICE_CLASS}, "spec": spec})
    devices = [
        {
            "name": f"gpu-{index}",
            "attributes": {"type": {"string": "gpu"}, "uuid": {"string": node.uuids([index])}},
        }
        for index in range(len(node.gpus))
    ]
    withdraw(api, node)
    pool = {"name": node.name, "generation": 1, "resourceSliceCount": 1}
    offer = {"driver": DRIVER, "nodeName": node.name, "pool": pool, "devices": devices}
    api.create("resourceslices", {"metadata": {"name": node.name}, "spec": offer})


def withdraw(api: Api, node: Node) -> None:
    api.delete("resourceslices", node.name)


def claimed(api: Api, pod: Object, container: Object) -> list[int]:
    """The indexes of the GPUs that the scheduler gave to this container's claims."""
    wanted = {claim["name"] for claim in container.get("resources", {}).get("claims", [])}
    # A claim that was made from a template is named in the status.
    claims = [*pod["spec"].get("resourceClaims", []), *pod["status"].get("resourceClaimStatuses", [])]
    names = [
        one["resourceClaimName"] for one in claims if one["name"] in wanted and "resourceClaimName" in one
    ]
    indexes = []
    for name in names:
        claim = api.get("resourceclaims", name, pod["metadata"]["namespace"]) or {}
        results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
        indexes += [int(one["device"].removeprefix("gpu-")) for one in results if one["driver"] == DRIVER]
    return sorted(indexes)
