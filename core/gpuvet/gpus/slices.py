"""The size of a part of a GPU, from the name of a device, a label or a resource."""

import re

_MIG = re.compile(r"(?<![a-z0-9.])((?:\d{1,2}c\.)?\d{1,2}g\.([1-9]\d{0,3})gb)", re.IGNORECASE)
# A vGPU profile ends in its GiB and a series: A10-4Q, A100D-2-20C. In lower case, `-8b` is a model's size.
_VIRTUAL = re.compile(r"-([1-9]\d{0,2})[ABCQcq](?![A-Za-z0-9.])")


def mig_profile(name: str) -> str | None:
    return match[1].lower() if (match := _MIG.search(name)) else None


def slice_mib(name: str) -> int | None:
    if match := _MIG.search(name):
        return int(match[2]) * 1024
    return int(match[1]) * 1024 if (match := _VIRTUAL.search(name)) else None
