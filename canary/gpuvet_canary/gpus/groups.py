"""Which GPUs each engine of a run gets."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from gpuvet.gpus.reading import Gpu
from gpuvet_canary.programs import devices

_NVML_SECONDS = 30
_BY_ADDRESS = "PCI_BUS_ID"


@dataclass(frozen=True)
class Group:
    uuids: tuple[str, ...] = ()
    """In the order of CUDA's devices. Empty where they are not known."""
    env: Mapping[str, str] = field(default_factory=dict)
    """What keeps an engine to these GPUs."""


def visible_gpus(env: Mapping[str, str]) -> list[Gpu]:
    """None where NVML is missing, fails or hangs. The run then goes on, and names no GPU."""
    command = [sys.executable, "-I", "-S", devices.__file__]
    reader = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        with suppress(subprocess.TimeoutExpired):
            lines = reader.communicate(timeout=_NVML_SECONDS)[0].splitlines()
            return [Gpu(index=index, **json.loads(line)) for index, line in enumerate(lines)]
        return []
    finally:
        # It is not waited for, since a process that is stuck in the driver does not end.
        reader.kill()


def groups_of(visible: Sequence[Gpu], size: int, held: int, env: Mapping[str, str]) -> list[Group]:
    """`size` is what one engine takes. Where it does not divide `held`, the last two groups overlap."""
    # A container that sees more than it was given sees its neighbours' GPUs.
    if held <= size or len(visible) != held:
        return [Group(tuple(gpu.uuid or "" for gpu in _left_to_cuda(visible, size, env)))]
    starts = (min(start, held - size) for start in range(0, held, size))
    return [_chosen(visible[start : start + size]) for start in starts]


def _chosen(gpus: Sequence[Gpu]) -> Group:
    # Most versions of vLLM take only numbers here.
    numbers = ",".join(str(gpu.index) for gpu in gpus)
    env = {"CUDA_VISIBLE_DEVICES": numbers, "CUDA_DEVICE_ORDER": _BY_ADDRESS}
    return Group(tuple(gpu.uuid or "" for gpu in gpus), env)


def _left_to_cuda(visible: Sequence[Gpu], size: int, env: Mapping[str, str]) -> Sequence[Gpu]:
    """The GPUs that an engine takes by itself, or none where that cannot be told."""
    # By default CUDA puts the fastest first, and orders only equal GPUs by their addresses.
    is_in_order = env.get("CUDA_DEVICE_ORDER") == _BY_ADDRESS or len({gpu.name for gpu in visible}) == 1
    if (wanted := env.get("CUDA_VISIBLE_DEVICES")) is None:
        return visible[:size] if is_in_order else ()
    gpus = []
    for word in map(str.strip, wanted.split(",")[:size]):
        matches = [
            gpu
            for gpu in visible
            if (is_in_order and word == str(gpu.index))
            or (word.startswith("GPU-") and (gpu.uuid or "").startswith(word))
        ]
        if len(matches) != 1:
            return ()
        gpus += matches
    return gpus
