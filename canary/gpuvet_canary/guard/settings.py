"""What a guard is told: where its engine is, and what to ask it."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.engines.transport import Transport
from gpuvet_canary.judge.reference import Reference

_BARE_IPV6 = re.compile(r"(?i)^(https?://)((?:[0-9a-f]*:){2,7}[0-9a-f.]*):(\d+)(?=/|$)")


@dataclass(frozen=True)
class GuardSettings:
    url: str
    spec: PresetSpec
    model: str | None = None
    """The served name. None is the first one served."""
    checkpoint: str | None = None
    """A Preset's `model`, by which its reference may know the served model."""
    reference: Reference | None = None
    interval: float = 60
    audit: bool = False
    api_key: str | None = field(default=None, repr=False)

    def transport(self, watch: Callable[[], None], patience: float) -> Transport:
        """A proxy would lead out of the pod, so none is used."""
        return Transport(self.url, self.api_key, watch, direct=True, patience=patience)


def bracketed(url: str) -> str:
    """Kubernetes puts an IPv6 address into `http://$(POD_IP):PORT` with no brackets."""
    return _BARE_IPV6.sub(r"\1[\2]:\3", url.strip())
