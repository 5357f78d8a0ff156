"""Reading vLLM's flags as its own parser does: `=` or a space, `_` or `-`, and the last one wins."""

import math
import re
from collections.abc import Sequence

from gpuvet.objects.preset import PresetSpec

_SHORT = {
    "-tp": "--tensor-parallel-size",
    "-pp": "--pipeline-parallel-size",
    "-dp": "--data-parallel-size",
    "-dpl": "--data-parallel-size-local",
    "-dpn": "--data-parallel-rank",
    "-dpe": "--data-parallel-external-lb",
    "-dcp": "--decode-context-parallel-size",
    "-pcp": "--prefill-context-parallel-size",
    "-n": "--nnodes",
    "-q": "--quantization",
    "--device-memory-utilization": "--gpu-memory-utilization",
}
# vLLM takes any start of a name that no other flag shares, and `--tensor-parallel` is common.
_ABBREVIATED = {
    "--tensor-p": "--tensor-parallel-size",
    "--pipeline-p": "--pipeline-parallel-size",
    "--max-model": "--max-model-len",
    "--gpu-mem": "--gpu-memory-utilization",
    "--cpu-offload-g": "--cpu-offload-gb",
    "--kv-cache-mem": "--kv-cache-memory-bytes",
}
_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "K": 2**10, "M": 2**20, "G": 2**30}


class Flags:
    def __init__(self, args: Sequence[str]) -> None:
        self._values: dict[str, list[str]] = {}
        values: list[str] = []
        for arg in args:
            if name := flag_name(arg):
                values = self._values[name] = arg.split("=", 1)[1:]
            else:
                values.append(arg)

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def as_dict(self) -> dict[str, list[str]]:
        return dict(self._values)

    def values(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def value(self, name: str) -> str | None:
        return next(iter(self.values(name)), None)

    def number(self, name: str) -> float | None:
        """None where it is absent, negative or malformed."""
        value = self.value(name) or ""
        return float(value) if re.fullmatch(r"[0-9]{1,9}\.?[0-9]*|\.[0-9]+", value) else None

    def mentioning(self, name: str) -> str:
        """All that is said of a JSON flag, which may also be given key by key, as `--name.key=value`."""
        given = (flag for flag in self._values if flag.partition(".")[0] == name)
        return " ".join(word for flag in given for word in (flag.replace("-", "_"), *self._values[flag]))


def flags_of(spec: PresetSpec) -> Flags:
    return Flags((*spec.command, *spec.args))


def token_count(text: str) -> int | None:
    """`32k` is 32,000 and `32K` is 32,768. None for `auto`, `-1` and whatever vLLM would reject."""
    match = re.fullmatch(r"([0-9]{1,10})([KMG]?)|([0-9]{1,10}(?:\.[0-9]+)?)([kmg])", text.strip())
    return int(float(match[1] or match[3]) * _MULTIPLIERS[match[2] or match[4] or ""]) if match else None


def flag_name(arg: str) -> str | None:
    """The long, dashed name of the flag that `arg` opens; None for a value, such as `-1`."""
    name = arg.split("=", 1)[0]
    if not name.startswith("-") or not name.lstrip("-")[:1].isalpha():
        return None
    name = name.replace("_", "-")
    meant = (full for start, full in _ABBREVIATED.items() if name.startswith(start) and full.startswith(name))
    return _SHORT.get(name) or next(meant, name)


def size(flags: Flags, name: str) -> int:
    value = flags.value(name) or ""
    return int(value) if re.fullmatch(r"[1-9][0-9]{0,5}", value) else 1


def replica_gpus(flags: Flags) -> int:
    """How many GPUs one data-parallel replica takes, on every node."""
    return math.prod(
        size(flags, f"--{kind}-parallel-size") for kind in ("tensor", "pipeline", "prefill-context")
    )


def parallel_gpus(flags: Flags) -> int:
    """How many GPUs vLLM's parallelism takes on one node."""
    if "--data-parallel-size-local" in flags:
        replicas = size(flags, "--data-parallel-size-local")
    elif "--data-parallel-rank" in flags or "--data-parallel-external-lb" in flags:
        replicas = 1
    else:
        replicas = size(flags, "--data-parallel-size")
    return math.ceil(replica_gpus(flags) * replicas / size(flags, "--nnodes"))
