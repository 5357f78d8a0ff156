"""What other programs may import. The rest is internal. See docs/reference/python-api.md."""

from gpuvet.base.errors import BadInput, CouldNotTell, GpuvetError
from gpuvet.fitting.fit import Fit, judge_fit
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.inventory import Inventory, take_inventory
from gpuvet.gpus.target import Target, target_of_gpu, target_of_instance_type
from gpuvet.hub import read_checkpoint
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.capability import Capability
from gpuvet.objects.preset import Preset, PresetSpec, read_preset
from gpuvet.records.causes import Cause
from gpuvet.records.report import Report
from gpuvet.records.result import CanaryResult

__all__ = [
    "BadInput",
    "CanaryResult",
    "Capability",
    "Cause",
    "Checkpoint",
    "CouldNotTell",
    "Fit",
    "GpuvetError",
    "Inventory",
    "Preset",
    "PresetSpec",
    "Report",
    "Target",
    "judge_fit",
    "load_catalog",
    "read_checkpoint",
    "read_preset",
    "take_inventory",
    "target_of_gpu",
    "target_of_instance_type",
]
