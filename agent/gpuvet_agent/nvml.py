"""The only module that calls NVML. Run as a program, it prints one Reading as JSON and exits.

Any call can fail for one device or one field, and an old driver lacks whole functions, so each failure
is recorded beside the fields that could be read. It imports nothing of gpuvet, so that it starts fast.
"""

import json
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import pynvml

T = TypeVar("T")

_ABSENT = (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)
_LOST = (pynvml.NVML_ERROR_GPU_IS_LOST, pynvml.NVML_ERROR_RESET_REQUIRED)
_START_ADVICE = {
    pynvml.NVML_ERROR_LIBRARY_NOT_FOUND: "the NVIDIA driver's libnvidia-ml.so.1 was not found. Install the "
    "driver; in a container, use the nvidia runtime class or mount the driver",
    pynvml.NVML_ERROR_DRIVER_NOT_LOADED: "the NVIDIA driver is not loaded",
    pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH: "the NVIDIA driver and its library differ in version. "
    "Reboot the node, or reinstall the driver",
    pynvml.NVML_ERROR_UNKNOWN: "Unknown Error. A container loses its GPUs to a systemd reload; restart it",
}


class _Fields:
    """Reads fields of one device, remembering what went wrong."""

    def __init__(self) -> None:
        self.errors: dict[str, str] = {}
        self.lost = False

    def read(self, field: str, call: Callable[..., T], *args: object, optional: bool = False) -> T | None:
        try:
            return call(*args)
        except pynvml.NVMLError as error:
            self.lost |= error.value in _LOST
            if not (optional and error.value in _ABSENT):
                self.errors[field] = str(error)
        except UnicodeDecodeError:
            self.errors[field] = "not UTF-8 text"
        return None


def read() -> dict[str, Any]:
    try:
        pynvml.nvmlInit()
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        problem = f"NVML did not start: {_START_ADVICE.get(error.value, error)}"
        is_swapped = error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH
        return {"error": problem, "cause": "DriverMismatch" if is_swapped else "NvmlDidNotStart"}
    system = _Fields()
    cuda = system.read("cudaVersion", pynvml.nvmlSystemGetCudaDriverVersion)
    return {
        "driverVersion": system.read("driverVersion", pynvml.nvmlSystemGetDriverVersion),
        "cudaVersion": f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
        "gpus": [_gpu(index) for index in range(count)],
    }


def _gpu(index: int) -> dict[str, Any]:
    fields = _Fields()
    gpu: dict[str, Any] = {"index": index}
    handle = fields.read("handle", pynvml.nvmlDeviceGetHandleByIndex, index)
    if handle is not None:
        gpu["name"] = fields.read("name", pynvml.nvmlDeviceGetName, handle)
        capability = fields.read("computeCapability", pynvml.nvmlDeviceGetCudaComputeCapability, handle)
        gpu["computeCapability"] = "{}.{}".format(*capability) if capability and capability[0] else None
        gpu["uuid"] = fields.read("uuid", pynvml.nvmlDeviceGetUUID, handle)
        gpu["memoryMiB"] = fields.read("memoryMiB", _memory_mib, handle)
        gpu["pciAddress"] = fields.read("pciAddress", _pci_address, handle, optional=True)
        gpu["serial"] = fields.read("serial", pynvml.nvmlDeviceGetSerial, handle, optional=True)
        mode = fields.read("migEnabled", pynvml.nvmlDeviceGetMigMode, handle, optional=True)
        gpu["migEnabled"] = bool(mode and mode[0] == pynvml.NVML_DEVICE_MIG_ENABLE)
        if gpu["migEnabled"]:
            gpu["migDevices"] = fields.read("migDevices", _mig_devices, handle) or []
    return gpu | {"lost": fields.lost, "errors": fields.errors}


def _memory_mib(handle: object) -> int | None:
    return int(pynvml.nvmlDeviceGetMemoryInfo(handle).total >> 20) or None


def _pci_address(handle: object) -> str:
    return str(pynvml.nvmlDeviceGetPciInfo(handle).busId)


def _mig_devices(parent: object) -> list[dict[str, Any]]:
    devices = []
    for index in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(parent)):
        try:
            handle = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(parent, index)
        except pynvml.NVMLError as error:
            if error.value == pynvml.NVML_ERROR_NOT_FOUND:
                continue
            raise
        fields = _Fields()
        name = fields.read("name", pynvml.nvmlDeviceGetName, handle) or ""
        devices.append(
            {
                "uuid": fields.read("uuid", pynvml.nvmlDeviceGetUUID, handle),
                "profile": name.partition("MIG ")[2] or None,
                "memoryMiB": fields.read("memoryMiB", _memory_mib, handle),
            }
        )
    return devices


if __name__ == "__main__":
    json.dump(read(), sys.stdout)
