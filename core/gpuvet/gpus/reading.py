"""What NVML said about a node, as plain values."""

from pydantic import Field

from gpuvet.base.schema import Model
from gpuvet.objects.capability import Capability


class MigDevice(Model):
    uuid: str | None = Field(default=None, description="The slice's own.")
    profile: str | None = Field(default=None, description="Such as 1g.10gb.")
    memory_mib: int | None = Field(default=None, description="The slice's memory.")


class Gpu(Model):
    index: int = Field(description="As nvidia-smi numbers it.")
    uuid: str | None = Field(default=None, description="It identifies the GPU wherever it is plugged in.")
    name: str | None = Field(default=None, description="As NVML gives it.")
    compute_capability: Capability | None = Field(default=None, description="Such as 8.9.")
    memory_mib: int | None = Field(
        default=None, description="Absent on unified memory, or where it is hidden."
    )
    mig_enabled: bool = Field(default=False, description="Whether it is split into MIG slices.")
    mig_devices: tuple[MigDevice, ...] = Field(default=(), description="Those slices.")
    lost: bool = Field(default=False, description="The driver no longer reaches this GPU.")
    errors: dict[str, str] = Field(default={}, description="Why each missing field could not be read.")
    pci_address: str | None = Field(default=None, description="As nvidia-smi gives it.")
    serial: str | None = Field(default=None, description="The board's. Consumer cards have none.")

    @property
    def is_readable(self) -> bool:
        return not self.lost and None not in (self.name, self.compute_capability)

    def __str__(self) -> str:
        facts = [f"compute capability {self.compute_capability}"]
        if self.memory_mib:
            facts.append(f"{self.memory_mib} MiB")
        return f"{self.name} ({', '.join(facts)})"


class Reading(Model):
    gpus: tuple[Gpu, ...] = Field(default=(), description="The GPUs that can serve.")
    driver_version: str | None = Field(default=None, description="As NVML gives it.")
    cuda_version: str | None = Field(default=None, description="The newest CUDA that the driver supports.")
    error: str | None = Field(default=None, description="Why NVML could not be read at all.")
    cause: str | None = Field(default=None, description="One word for that error.")
