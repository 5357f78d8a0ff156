"""OME's AcceleratorClass: which nodes a class selects, and which hardware it describes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AliasPath, BeforeValidator, Field

from gpuvet.base.documents import read_objects
from gpuvet.base.errors import BadInput
from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json, Model, parse
from gpuvet.gpus.catalog import Catalog, words
from gpuvet.gpus.matching import Description, all_hold
from gpuvet.gpus.reading import Gpu
from gpuvet.objects.capability import NATIVE_FROM, Capability
from gpuvet.objects.preset import Text
from gpuvet.objects.selectors import Affinity, has_labels, read_affinity

KIND = "AcceleratorClass"

_MIB_PER_UNIT = {"": 1024, "g": 1024, "gb": 1024, "gi": 1024, "gib": 1024, "m": 1, "mi": 1, "mib": 1}
_OTHER_VENDORS = words(
    "AMD Advanced Intel Habana Google AWS Amazon Huawei Ascend Qualcomm Tenstorrent Cambricon"
)


def _mib(value: object) -> int | None:
    """`memoryGB` is a quantity that people write as 80, 80Gi or 81920Mi."""
    if value is None:
        return None
    match = re.fullmatch(r"(\d{1,7}(?:\.\d+)?) ?([a-z]*)", str(value).strip().lower())
    if not match or match[2] not in _MIB_PER_UNIT:
        raise ValueError("should be a size such as 80 or 80Gi")
    return round(float(match[1]) * _MIB_PER_UNIT[match[2]])


class _Capabilities(Model):
    compute_capability: Annotated[Capability | None, BeforeValidator(lambda value: value or None)] = None
    memory_mib: Annotated[int | None, BeforeValidator(_mib)] = Field(default=None, alias="memoryGB")
    features: tuple[str, ...] = ()


class _Discovery(Model):
    node_selector: dict[str, Text] = Field(default={})
    affinity: Affinity = Affinity()


class _Spec(Model):
    vendor: str = ""
    model: Text = ""
    discovery: _Discovery = _Discovery()
    capabilities: _Capabilities = _Capabilities()


class AcceleratorClass(Model):
    name: Text = Field(validation_alias=AliasPath("metadata", "name"))
    spec: _Spec

    @property
    def description(self) -> Description:
        spec = self.spec
        name = spec.model if self._is_nvidia else f"{spec.vendor} {spec.model}".strip()
        return Description(
            name or None, spec.capabilities.compute_capability, spec.capabilities.memory_mib, True
        )

    @property
    def _is_nvidia(self) -> bool:
        """A vendor that we do not know may be a reseller, so its model decides."""
        said = words(self.spec.vendor)
        return "nvidia" in said or not said & _OTHER_VENDORS

    def selects(self, labels: Mapping[str, str], node_name: str | None) -> bool:
        """Whether OME would put this class's pods here. A class with no selector claims no node."""
        discovery = self.spec.discovery
        affinity = discovery.affinity.holds(labels, node_name)
        if affinity is None and not discovery.node_selector:
            return False
        return affinity is not False and has_labels(labels, discovery.node_selector)

    def describes(self, gpus: Sequence[Gpu], catalog: Catalog) -> bool | None:
        """Whether every GPU is what the class says; None where it says nothing that we can check."""
        if not gpus or not self._is_nvidia:
            return False
        features = (feature.lower() for feature in self.spec.capabilities.features)
        floors = [NATIVE_FROM[feature] for feature in features if feature in NATIVE_FROM]
        if any(gpu.compute_capability and gpu.compute_capability < floor for gpu in gpus for floor in floors):
            return False
        if self.description == Description(whole=True):
            return None
        return all_hold(self.description.matches(gpu, catalog) for gpu in gpus)


def parse_class(item: Json, source: str) -> AcceleratorClass:
    """From a file, where no API server has rejected or pruned a misspelt field."""
    spec = Fields(item, source)["spec"]
    found = parse(AcceleratorClass, item, source)
    spec.check_spelling("vendor", "model")
    spec["capabilities"].check_spelling("computeCapability", "memoryGB", "features")
    spec["discovery"].check_spelling("nodeSelector")
    read_affinity(spec.at("discovery.affinity"))
    return found


def parse_classes(objects: Iterable[Json], source: str) -> list[AcceleratorClass]:
    """The AcceleratorClasses among `objects`."""
    return [parse_class(item, source) for item in objects if item.get("kind") == KIND]


def read_classes(path: Path) -> list[AcceleratorClass]:
    classes = parse_classes(read_objects(path), str(path))
    if not classes:
        raise BadInput(f"{path} holds no object with `kind: {KIND}`", fix="give a file of OME's classes")
    return classes
