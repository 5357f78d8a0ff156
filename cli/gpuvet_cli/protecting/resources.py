"""The requests and limits with which a guard fits its pod, whatever quota or LimitRange judges that."""

import re

from gpuvet.base.errors import BadInput
from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json
from gpuvet.containers.served import Served
from gpuvet_cli.stacks import kserve
from gpuvet_cli.stacks.templates import Template, containers_of

_PARTS = ("requests", "limits")
USUAL: Json = {part: {"cpu": "200m", "memory": "256Mi"} for part in _PARTS}
"""Equal requests and limits keep a Guaranteed pod so and a Burstable one too, and meet any ratio."""

_POWERS = {"m": 1e-3, "": 1, "k": 1e3, "M": 1e6, "G": 1e9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
_ENTRY = re.compile(
    rf"(?:(requests|limits)\.)?(cpu|memory|ephemeral-storage)=(([0-9]{{1,12}}(?:\.[0-9]+)?)({'|'.join(_POWERS)}))"
)
_EXAMPLE = "write it as cpu=500m,requests.memory=128Mi,limits.memory=256Mi"


def parse_resources(text: str) -> Json:
    """A name by itself sets both the request and the limit."""
    resources: Json = {}
    sizes: dict[tuple[str, str], float] = {}
    for entry in text.split(","):
        if not (match := _ENTRY.fullmatch(entry.strip())):
            raise BadInput("--resources takes amounts of cpu, memory and ephemeral-storage", fix=_EXAMPLE)
        for part in (match[1],) if match[1] else _PARTS:
            resources.setdefault(part, {})[match[2]] = match[3]
            sizes[part, match[2]] = float(match[4]) * _POWERS[match[5]]
    for (_, name), size in sizes.items():
        if size > sizes.get(("limits", name), size):
            raise BadInput(f"--resources requests more {name} than its limit", fix=_EXAMPLE)
    return resources


def resources_for(template: Template, engine: Served, chosen: Json | None) -> Json:
    # Containers may not ask for more than a pod's own resources, so there the guard shares those.
    if _is_sized(template.spec):
        return {}
    # KServe gives a predictor default amounts, and a runtime that is not in the files is likely to have some.
    is_sized_later = template.unseen or (template.owner.group, template.owner.kind) == kserve.PREDICTOR
    is_best_effort = not any(map(_is_sized, (*containers_of(template), engine.container)))
    return chosen or ({} if is_best_effort and not is_sized_later else USUAL)


def _is_sized(holder: Fields) -> bool:
    """Only CPU and memory count towards a QoS class, and only above zero."""
    amounts = (holder["resources"][part].text_map() for part in _PARTS)
    return any(re.match(r"[+0.]*[1-9]", one.get(name, "")) for one in amounts for name in ("cpu", "memory"))
