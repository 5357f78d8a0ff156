"""Prints the UUID and the name of each GPU that NVML shows, in the order of their PCI addresses.

Run as a script, since a call to NVML can hang for good. It uses ctypes, since an engine's image need not
have nvidia-ml-py. Where NVML is missing or any call fails, it prints nothing: a list with a gap in it would
put the wrong name to a GPU.
"""

import ctypes
import json
from contextlib import suppress
from typing import Any

_LONGEST_TEXT = 96


def listed() -> list[dict[str, str]]:
    nvml, count = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_uint()
    _call(nvml.nvmlInit_v2)
    _call(nvml.nvmlDeviceGetCount_v2, ctypes.byref(count))
    gpus = []
    for index in range(count.value):
        handle = ctypes.c_void_p()
        _call(nvml.nvmlDeviceGetHandleByIndex_v2, index, ctypes.byref(handle))
        gpus.append(
            {"uuid": _text(nvml.nvmlDeviceGetUUID, handle), "name": _text(nvml.nvmlDeviceGetName, handle)}
        )
    return gpus


def _text(function: Any, handle: ctypes.c_void_p) -> str:
    buffer = ctypes.create_string_buffer(_LONGEST_TEXT)
    _call(function, handle, buffer, _LONGEST_TEXT)
    return buffer.value.decode(errors="replace")


def _call(function: Any, *arguments: object) -> None:
    if status := function(*arguments):
        raise OSError(f"NVML answered {status}")


if __name__ == "__main__":
    with suppress(OSError):
        for gpu in listed():
            print(json.dumps(gpu))
