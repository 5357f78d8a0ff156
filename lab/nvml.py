"""Simulated GPUs, and the profile through which the library built from nvml.c shows them."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final, Literal

from lab.tools import NVML_LIBRARY, installed

# An NVML return code, or a call that never returns.
Fault = int | Literal["hang"]
HANG: Final = "hang"
NO_PERMISSION = 4
DRIVER_NOT_LOADED = 9
GPU_IS_LOST = 15
VERSION_MISMATCH = 18
UNKNOWN_ERROR = 999

DRIVER = "580.95.05"
CUDA = "13.0"
_MIG_SLOTS = 7

_Fields = dict[str, object]


@dataclass(frozen=True)
class MigDevice:
    """One slice of a GPU. `errors` takes the keys handle, name, uuid and memory."""

    profile: str
    memory_mib: int
    uuid: str | None = None
    errors: Mapping[str, Fault] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Gpu:
    """One GPU. Vary a constant with `dataclasses.replace`.

    Without `uuid` it gets a stable one from its node and slot. `mig` is None while MIG is off. `errors`
    takes the keys handle, name, uuid, pci, serial, capability, memory, mig_mode and mig_count.
    """

    name: str
    capability: str
    memory_mib: int | None
    uuid: str | None = None
    mig_capable: bool = False
    mig: tuple[MigDevice, ...] | None = None
    lost: bool = False
    errors: Mapping[str, Fault] = field(default_factory=dict, hash=False)


T4 = Gpu("Tesla T4", "7.5", 15360)
A100_80GB = Gpu("NVIDIA A100-SXM4-80GB", "8.0", 81920, mig_capable=True)
A10G = Gpu("NVIDIA A10G", "8.6", 23028)
L4 = Gpu("NVIDIA L4", "8.9", 23034)
H100 = Gpu("NVIDIA H100 80GB HBM3", "9.0", 81559, mig_capable=True)
B200 = Gpu("NVIDIA B200", "10.0", 183359, mig_capable=True)
GB10 = Gpu("NVIDIA GB10", "12.1", None)


def nvml_env(
    folder: Path,
    gpus: Sequence[Gpu],
    init: Fault = 0,
    driver: str = DRIVER,
    cuda: str = CUDA,
    errors: Mapping[str, Fault] | None = None,
) -> dict[str, str]:
    """Write a profile into the folder, and return the variables under which a process sees these GPUs.

    Calling it again changes what the next nvmlInit finds. `errors` takes the keys driver, cuda and count.
    """
    major, minor = cuda.split(".")
    system: _Fields = {"init": 0, "driver": driver, "cuda": int(major) * 1000 + int(minor) * 10, "count": 0}
    fields = _with_faults(system, {"init": init, **(errors or {})})
    for slot, gpu in enumerate(gpus):
        fields |= _under(f"gpu.{slot}", _gpu_fields(gpu, slot, folder.name))

    folder.mkdir(parents=True, exist_ok=True)
    profile, draft = folder / "nvml-profile", folder / "nvml-profile.draft"
    draft.write_text("".join(f"{key}={value}\n" for key, value in fields.items() if value is not None))
    draft.replace(profile)
    return {"LD_LIBRARY_PATH": str(installed(NVML_LIBRARY).parent), "LAB_NVML_PROFILE": str(profile)}


def uuid_of(gpu: Gpu, slot: int, machine: str) -> str:
    return gpu.uuid or _uuid("GPU", f"{machine}/{slot}/{gpu.name}")


def _gpu_fields(gpu: Gpu, slot: int, machine: str) -> _Fields:
    identity = uuid_of(gpu, slot, machine)
    has_mig = gpu.mig_capable or gpu.mig is not None
    fields: _Fields = {
        "handle": 0,
        "name": gpu.name,
        "uuid": identity,
        "pci": f"00000000:{0x10 + slot:02X}:00.0",
        "serial": f"{uuid.uuid5(uuid.NAMESPACE_OID, identity).int % 10**13:013}",
        "capability": gpu.capability,
        "memory": gpu.memory_mib,
        "mig_mode": int(gpu.mig is not None) if has_mig else None,
        "mig_count": _MIG_SLOTS if has_mig else 0,
    }
    lost: Mapping[str, Fault] = dict.fromkeys(fields, GPU_IS_LOST) if gpu.lost else {}
    fields = _with_faults(fields, {**lost, **gpu.errors})
    for index, device in enumerate(gpu.mig or ()):
        own: _Fields = {
            "handle": 0,
            "name": f"{gpu.name} MIG {device.profile}",
            "uuid": device.uuid or _uuid("MIG", f"{identity}/{index}/{device.profile}"),
            "memory": device.memory_mib,
        }
        fields |= _under(f"mig.{index}", _with_faults(own, device.errors))
    return fields


def _with_faults(fields: _Fields, faults: Mapping[str, Fault]) -> _Fields:
    if unknown := faults.keys() - fields.keys():
        raise ValueError(f"no such NVML field: {', '.join(sorted(unknown))}. Use one of {', '.join(fields)}.")
    return fields | {name: f"!{fault}" for name, fault in faults.items() if fault != 0}


def _under(prefix: str, fields: _Fields) -> _Fields:
    return {f"{prefix}.{name}": value for name, value in fields.items()}


def _uuid(prefix: str, seed: str) -> str:
    return f"{prefix}-{uuid.uuid5(uuid.NAMESPACE_OID, seed)}"
