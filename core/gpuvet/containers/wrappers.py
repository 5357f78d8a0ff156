"""Servers that parse flags of their own, and hand the rest to vLLM's parser."""

import re
from collections.abc import Sequence

from gpuvet.engines.flags import Flags, without
from gpuvet.engines.vllm import VLLM

NAMES = ("huggingfaceserver", "vllm_tgis_adapter")
OWN_FLAG = re.compile(
    r"--(backend|task|workers|(http|grpc)-.*|max-(threads|asyncio-workers)|predictor-.*|configure-logging"
    r"|enable-(grpc|docs-url|latency-logging|predictor-health-check)|log-config-file|access-log-format"
    r"|disable-(lower-case|special-tokens)|tensor-input-names|return-(token-type-ids|probabilities|raw-logits))"
)
_RENAMED = {
    "--model-name": VLLM.names.served_name,
    "--model-revision": VLLM.names.revision,
    "--max-length": VLLM.names.context,
}


def unwrapped(args: Sequence[str]) -> list[str]:
    """The flags that make `vllm serve` do the same."""
    flags = Flags(args)
    values = {ours: flags.value(theirs) for theirs, ours in _RENAMED.items() if ours not in flags}
    kept = without(args, VLLM.name, lambda name: name in _RENAMED or OWN_FLAG.fullmatch(name))
    return [*kept, *(f"{name}={value}" for name, value in values.items() if value)]
