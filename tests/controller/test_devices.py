"""Which GPUs are free for a claim, read from ResourceSlices and ResourceClaims."""

from gpuvet_controller.watching.devices import allocation_from, claimable, offer_from

NVIDIA = "gpu.nvidia.com"


def offer(driver=NVIDIA, **uuids):
    devices = [{"name": name, "attributes": {"uuid": {"string": uuid}}} for name, uuid in uuids.items()]
    spec = {
        "driver": driver,
        "nodeName": "n1",
        "pool": {"name": "p"},
        "devices": [*devices, {"name": "bare"}],
    }
    return offer_from({"metadata": {"name": "slice"}, "spec": spec})


def allocation(device, **more):
    result = {"driver": NVIDIA, "pool": "p", "device": device, **more}
    on_node = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "values": ["n1"]}]}]}
    status = {"allocation": {"devices": {"results": [result]}, "nodeSelector": on_node}}
    return allocation_from({"metadata": {"uid": "u"}, "status": status})


def test_a_gpu_is_taken_if_any_device_that_offers_it_is():
    offered = offer(gpu0="GPU-0", vfio0="GPU-0", gpu1="GPU-1")
    assert allocation("vfio0").node == offered.node
    assert claimable([offered], [allocation("vfio0")]) == {"GPU-0": False, "GPU-1": True}


def test_other_drivers_monitors_and_waiting_claims_count_for_nothing():
    assert offer("dra.net", nic="NIC-0") is None
    assert allocation("gpu0", driver="dra.net") is None
    assert allocation("gpu0", adminAccess=True) is None
    assert allocation_from({"metadata": {"uid": "u"}, "status": {}}) is None
