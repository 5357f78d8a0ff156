"""Which of OME's runtimes serves a model, where no service names one.

OME decides from the checkpoint's config.json. Without that, only a name is evidence.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from gpuvet.base.background import in_background
from gpuvet.base.errors import BadInput, GpuvetError
from gpuvet.base.fields import Fields
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec
from gpuvet_cli.files.manifests import Manifest, Manifests

GROUP = "ome.io"
RUNTIMES = ("ServingRuntime", "ClusterServingRuntime")

_BILLIONS = {"m": 0.001, "b": 1, "t": 1000}
_READS_AT_ONCE = 8


@dataclass(frozen=True)
class Traits:
    """What OME compares. What a model leaves empty is not known, and is not compared."""

    architecture: str
    quantization: str
    format: str
    framework: str
    version: str

    @classmethod
    def of(cls, spec: Fields) -> "Traits":
        paths = ("modelArchitecture", "quantization", "modelFormat.name", "modelFramework.name")
        return cls(*(spec.at(path).word().lower() for path in (*paths, "modelFramework.version")))

    def agreement(self, offered: "Traits") -> int:
        """How many say the same, the version apart; -1 where one differs."""
        pairs = [
            (self.architecture, offered.architecture),
            (self.quantization, offered.quantization),
            (self.format, offered.format),
            (self.framework, offered.framework),
        ]
        if any(ours and theirs and ours != theirs for ours, theirs in pairs):
            return -1
        return sum(ours == theirs for ours, theirs in pairs) if self.architecture else 0


@dataclass(frozen=True)
class _Wanted:
    traits: Traits
    billions: float | None
    slack: float
    """By what factor that size may be off."""
    is_read: bool = False


@dataclass(frozen=True)
class _Offer:
    runtime: Manifest
    traits: Traits
    operator: str
    is_automatic: bool
    priority: int
    least: float | None
    most: float | None


@dataclass
class Pairing:
    files: Manifests
    read: Callable[[PresetSpec], Checkpoint] | None = None
    chosen: str = ""
    """The runtime that the user names for what the manifests leave open."""
    _checkpoints: dict[str, Checkpoint | None] = field(default_factory=dict)
    _offers: list[_Offer] = field(init=False)

    def __post_init__(self) -> None:
        runtimes = self.files.of(GROUP, *RUNTIMES)
        if self.chosen and not (runtimes := [one for one in runtimes if one.name == self.chosen]):
            raise BadInput(f"--runtime {self.chosen[:80]} is none of the OME runtimes in these files")
        self._offers = [offer for runtime in runtimes for offer in _offers(runtime)]

    def prepare(self, models: Iterable[Manifest]) -> None:
        """Read, side by side, the checkpoints of the models whose manifests do not settle it."""
        if not any(offer.traits.architecture for offer in self._offers):
            return
        is_open = (m for m in models if not m.spec["modelArchitecture"] or len(self.runtimes(m, "")) > 1)
        uris = list({_uri(model) for model in is_open} - self._checkpoints.keys())
        for start in range(0, len(uris), _READS_AT_ONCE):
            batch = uris[start : start + _READS_AT_ONCE]
            reads = {uri: in_background(partial(self._checkpoint, uri)) for uri in batch}
            self._checkpoints |= {uri: read.result() for uri, read in reads.items()}

    def traits(self, model: Manifest) -> Traits:
        return self._wanted(model).traits

    def runtimes(self, model: Manifest, namespace: str, is_alone: bool = False) -> list[Manifest]:
        """The one, or those that match equally well. `is_alone` says that no other model is open."""
        wanted, home, name = self._wanted(model), namespace or model.namespace, _uri(model) + model.name
        is_only_runtime = len({id(offer.runtime) for offer in self._offers}) == 1
        ranked = []
        for offer in self._offers:
            runtime, architecture = offer.runtime, offer.traits.architecture
            is_namesake = model.name in (runtime.name, runtime.name.removesuffix("-rt").partition("-")[2])
            is_akin = (
                wanted.traits.architecture
                or not architecture
                or is_namesake
                or (is_only_runtime and _family(architecture) in name.lower())
                or (self.chosen and is_alone)
            )
            if not is_akin or runtime.namespace not in ("", home or runtime.namespace):
                continue
            has_room = self.chosen or (is_namesake and wanted.slack > 1) or _has_room(offer, wanted)
            if has_room and wanted.traits.agreement(offer.traits) >= 0:
                ranked.append((_rank(offer, wanted, is_namesake), runtime))
        best = max((rank for rank, _ in ranked), default=())
        equals = list({str(runtime): runtime for rank, runtime in ranked if rank == best}.values())
        # OME's last word is the alphabet's, which is worth following only on all that OME knows.
        return [min(equals, key=lambda one: one.name)] if best and best[0] and wanted.is_read else equals

    def _checkpoint(self, uri: str) -> Checkpoint | None:
        try:
            return self.read(PresetSpec(model=uri)) if self.read and uri.startswith("hf://") else None
        except (GpuvetError, ValueError):
            return None

    def _wanted(self, model: Manifest) -> _Wanted:
        traits, found = Traits.of(model.spec), self._checkpoints.get(_uri(model))
        if found and found.architecture:
            traits = replace(
                traits,
                architecture=traits.architecture or found.architecture.lower(),
                quantization=traits.quantization or _quantization(found.quant_method or ""),
                version=traits.version or (found.transformers_version or "").lower(),
            )
        # A name's size is rounded. In a mixture's name, 8x7b or 17b-128e, it is not the total.
        in_name = None if re.search(r"\dx\d|\de\b", model.name) else _billions(_decimal(model))
        sizes = (
            (_billions(model.spec["modelParameterSize"].word()), 1),
            (_weighed(found), 1.1),
            (in_name, 2),
        )
        billions, slack = next((size for size in sizes if size[0]), (None, 2))
        return _Wanted(traits, billions, slack, bool(found and found.architecture))


def _offers(runtime: Manifest) -> Sequence[_Offer]:
    least, most = (_billions(runtime.spec["modelSizeRange"][end].word()) for end in ("min", "max"))
    return [
        _Offer(
            runtime,
            Traits.of(entry),
            entry.at("modelFramework.operator").word(),
            entry["autoSelect"].is_true(),
            entry["priority"].count() or 1,
            least,
            most,
        )
        for entry in (
            [] if runtime.spec["disabled"].is_true() else runtime.spec["supportedModelFormats"].each()
        )
    ]


def _rank(offer: _Offer, wanted: _Wanted, is_namesake: bool) -> tuple[float, ...]:
    """It begins with whether OME itself would take this runtime. The likeliest other comes after those."""
    ours, theirs = wanted.traits, offer.traits
    is_exact = (ours.architecture, ours.quantization) == (theirs.architecture, theirs.quantization)
    if ours.architecture and is_exact and offer.is_automatic and _takes_version(offer, ours.version):
        size = wanted.billions
        distance = sum(abs(end - size) for end in (offer.least, offer.most) if end) if size else 0
        return (
            True,
            offer.priority,
            -distance,
            bool(offer.runtime.namespace),
            is_namesake and not wanted.is_read,
        )
    return False, is_namesake, ours.agreement(theirs), ours.version == theirs.version, offer.is_automatic


def _takes_version(offer: _Offer, version: str) -> bool:
    if not version or not offer.traits.version:
        return True
    ours, theirs = (
        [int(n) for n in re.findall(r"\d{1,9}", text)] for text in (version, offer.traits.version)
    )
    return {"GreaterThan": theirs > ours, "GreaterThanOrEqual": theirs >= ours}.get(
        offer.operator, offer.traits.version == version
    )


def _has_room(offer: _Offer, wanted: _Wanted) -> bool:
    size, slack = wanted.billions, wanted.slack
    return not size or (offer.least or 0) / slack <= size <= (offer.most or size) * slack


def _uri(model: Manifest) -> str:
    return model.spec.at("storage.storageUri").word().replace("@", ":", 1)


def _decimal(model: Manifest) -> str:
    """A Hub id keeps the point that an object's name loses: 1.7B, and 1-7b."""
    return next((text for text in (_uri(model), model.name) if _billions(text)), "")


def _family(architecture: str) -> str:
    return re.split(r"\d|for|model|lmhead", architecture)[0] or architecture


def _quantization(method: str) -> str:
    return (
        method if method == "fbgemm_fp8" else next((name for name in ("int4", "fp8") if name in method), "")
    )


def _weighed(checkpoint: Checkpoint | None) -> float | None:
    """Its size in billions, where every weight has one width."""
    if checkpoint is None or checkpoint.formats or not checkpoint.weights_bytes:
        return None
    return checkpoint.weights_bytes / (4e9 if checkpoint.dtype == "float32" else 2e9)


def _billions(text: str) -> float | None:
    match = re.search(r"(?<![\w.])(\d{1,4}(?:\.\d{1,4})?)([mbt])\b", text.lower())
    return float(match[1]) * _BILLIONS[match[2]] if match else None
