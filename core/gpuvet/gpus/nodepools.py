"""Karpenter's NodePool: the labels that its nodes are born with, and the GPUs that it can launch."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json
from gpuvet.gpus.catalog import Catalog, InstanceType
from gpuvet.gpus.cloud_labels import is_a_sum, number
from gpuvet.gpus.target import memory_of
from gpuvet.objects import labels as keys
from gpuvet.objects.selectors import Expression, equalities

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte")
_CLOUD_OF_PREFIX = {
    "karpenter.k8s.aws/instance-": "aws",
    "eks.amazonaws.com/instance-": "aws",
    "karpenter.azure.com/sku-": "azure",
}
_CLOUD_OF_NODE_CLASS = {
    "EC2NodeClass": "aws",
    "NodeClass": "aws",
    "AKSNodeClass": "azure",
    "GCENodeClass": "gcp",
}
_TRAIT_OF_KEY = {
    **dict.fromkeys(keys.INSTANCE_TYPE_KEYS, "type"),
    "kubernetes.io/arch": "arch",
    "karpenter.azure.com/sku-name": "type",
    # What Azure calls a family (N) is what AWS calls a category (g).
    "karpenter.azure.com/sku-family": "category",
    "karpenter.azure.com/sku-series": "family",
    "karpenter.azure.com/sku-version": "generation",
}
_NAME_TRAITS = ("type", "family", "category", "generation", "size")
_GPU_TRAITS = ("gpu-name", "gpu-count", "gpu-memory", "gpu-manufacturer")
_ON_ARM = ("T4G", "GH200", "GB200", "GB300")
_CPU_ONLY = re.compile(
    r"(?:a|c|d|h|hpc|i|im|is|m|mac|r|t|u|x|z)(?:[\d-][\w-]*)?(?:\..+)?"
    r"|standard_[abdefhlm].*|[befl]|[bdeflm][a-z]*_v\d+|[en]2d?-.+"
)
"""Names of types, families and categories. Whatever is not recognised may have GPUs."""
_GCP_WITH_GPUS = re.compile(r"a\dx?-")


@dataclass(frozen=True)
class NodePool:
    name: str
    labels: Mapping[str, str]
    """Those of its template, and the requirements that leave one value."""
    startup_taints: tuple[str, ...]
    """The keys of those that keep pods off."""
    instance_types: tuple[InstanceType, ...]
    has_unknown_gpus: bool
    """Whether it may also launch GPUs that the catalog lacks."""
    requirements: tuple[Expression, ...] = ()
    without_gpus: tuple[str, ...] = ()
    """The CPU-only types, families or categories that it lists."""

    def may_have(self, key: str, value: str) -> bool:
        """Whether a node can be born with a label. Karpenter writes any allowed value that a pod asks for."""
        own = [requirement for requirement in self.requirements if requirement.key == key]
        return bool(own) and all(requirement.holds({key: value}) for requirement in own)


def nodepool_from(item: Json, catalog: Catalog) -> NodePool:
    """Raises BadInput where a field has the wrong type."""
    name = Fields(item, "NodePool").at("metadata.name").word()
    template = Fields(item, f"NodePool/{name}").at("spec.template")
    labels = template.at("metadata.labels").text_map()
    requirements = equalities(labels)
    requirements += map(_requirement, template.at("spec.requirements").each())
    fixed = {r.key: r.values[0] for r in requirements if r.operator == "In" and len(set(r.values)) == 1}

    cloud = _cloud_named(requirements) or _CLOUD_OF_NODE_CLASS.get(
        template.at("spec.nodeClassRef.kind").word()
    )
    rules = [rule for requirement in requirements if (rule := _as_rule(requirement))]
    offered, taints = _offered(catalog, cloud), template.at("spec.startupTaints").each()
    return NodePool(
        name=name,
        labels=fixed | labels,
        startup_taints=tuple(t["key"].word() for t in taints if t["effect"].word() != "PreferNoSchedule"),
        instance_types=tuple(kind for kind in offered if _allows_type(rules, kind)),
        has_unknown_gpus=_reaches_beyond(rules, [_traits(kind) for kind in offered]),
        requirements=tuple(requirements),
        without_gpus=_listed_without_gpus(rules, [_traits(kind) for kind in offered]),
    )


def instance_types_named(selector: Sequence[Expression], catalog: Catalog) -> list[InstanceType] | None:
    """The known types that a pod's selector allows; None where it names no type, family or GPU."""
    rules = [rule for expression in selector if (rule := _as_rule(expression))]
    if not any(rule.operator == "In" and rule.key in ("type", "family", "gpu-name") for rule in rules):
        return None
    offered = _offered(catalog, _cloud_named(selector))
    return [kind for kind in offered if _allows_type(rules, kind)]


def _cloud_named(requirements: Sequence[Expression]) -> str | None:
    clouds = (c for r in requirements for prefix, c in _CLOUD_OF_PREFIX.items() if r.key.startswith(prefix))
    return next(clouds, None)


def _offered(catalog: Catalog, cloud: str | None) -> list[InstanceType]:
    return [t for t in catalog.instance_types.values() if cloud is None or t.cloud in (cloud, "custom")]


def _requirement(fields: Fields) -> Expression:
    operator, values = fields["operator"].word(), fields["values"].texts()
    if operator not in _OPERATORS:
        raise fields["operator"].wrong(f"should be one of {', '.join(_OPERATORS)}")
    if operator[:2] not in ("Gt", "Lt"):
        return Expression(key=fields["key"].word(), operator=operator, values=tuple(values))
    if len(values) != 1:
        raise fields["values"].wrong(f"should hold one number for {operator}")
    bound = fields["values"].each()[0].count() + {"Gte": -1, "Lte": 1}.get(operator, 0)
    if bound < 0:
        return Expression(key=fields["key"].word(), operator="Exists")
    return Expression(key=fields["key"].word(), operator=operator[:2], values=(str(bound),))


def _as_rule(requirement: Expression) -> Expression | None:
    """The requirement on a trait, whichever provider spells it. Zones, CPUs and the like are left out."""
    key = requirement.key
    suffixes = (key.removeprefix(prefix) for prefix in _CLOUD_OF_PREFIX if key.startswith(prefix))
    trait = _TRAIT_OF_KEY.get(key) or next(suffixes, "")
    if trait not in (*_NAME_TRAITS, *_GPU_TRAITS, "arch"):
        return None
    values = tuple(value.lower() for value in requirement.values)
    return Expression(key=trait, operator=requirement.operator, values=values)


def _traits(kind: InstanceType) -> dict[str, str]:
    traits = _traits_of_name(kind.name.lower()) | {
        "gpu-name": keys.sanitise(kind.product.name).lower(),
        "gpu-count": "0" if kind.fractional and kind.cloud == "aws" else str(kind.count),
        "gpu-manufacturer": "nvidia",
        "arch": "arm64" if kind.product.name in _ON_ARM else "amd64",
    }
    return traits | ({"gpu-memory": str(memory)} if (memory := memory_of(kind)) else {})


def _traits_of_name(name: str) -> dict[str, str]:
    if aws := re.fullmatch(r"(([a-z]+)(\d+)[\w-]*)(?:\.(.+))?", name):
        parts = {"family": aws[1], "category": aws[2], "generation": aws[3]}
        return parts | ({"type": name, "size": aws[4]} if aws[4] else {"type": name})
    if azure := re.fullmatch(r"standard_(([a-z])[a-z]*)[\d-]+(.*?(?:_v(\d+))?)", name):
        series = azure[1] + azure[3]
        return {"type": name, "family": series, "category": azure[2], "generation": azure[4] or "1"}
    return {"type": name}


def _allows(rules: Sequence[Expression], traits: Mapping[str, str]) -> bool:
    return all(rule.holds(traits) for rule in rules)


def _allows_type(rules: Sequence[Expression], kind: InstanceType) -> bool:
    """A size that is listed may be the sum over the type's GPUs. A bound is taken to be on one GPU."""
    sizes = [memory] if (memory := memory_of(kind)) else []
    sums = (
        size for size in _named(rules, "gpu-memory") or () if is_a_sum(number(size) or 0, kind.count, sizes)
    )
    traits = _traits(kind)
    return _allows(rules, traits) or any(_allows(rules, traits | {"gpu-memory": size}) for size in sums)


def _named(rules: Sequence[Expression], trait: str) -> set[str] | None:
    """The values that a trait is limited to; None where it is open."""
    own = [rule for rule in rules if rule.key == trait]
    listed = next((rule.values for rule in own if rule.operator == "In"), None)
    return None if listed is None else {value for value in listed if _allows(own, {trait: value})}


def _reaches_beyond(rules: Sequence[Expression], known: Sequence[Mapping[str, str]]) -> bool:
    """Whether GPUs are allowed, and no list of names keeps the pool within what is known."""
    counts = [rule for rule in rules if rule.key == "gpu-count"]
    if any(rule.key in _GPU_TRAITS and rule.operator == "DoesNotExist" for rule in rules):
        return False
    if not any(_allows(counts, {"gpu-count": str(count)}) for count in range(1, 17)):
        return False
    for trait in ("type", "family", "gpu-name"):
        if (names := _named(rules, trait)) is not None:
            strangers = names - {traits.get(trait) for traits in known}
            if not any(trait == "gpu-name" or _may_have_gpus(name) for name in strangers):
                return False
    categories, generations = _named(rules, "category"), _named(rules, "generation")
    if categories is None:
        return True
    pairs = {(traits.get("category"), traits.get("generation")) for traits in known}
    return any(
        generations is None or any((category, generation) not in pairs for generation in generations)
        for category in categories
        if _may_have_gpus(category)
    )


def _listed_without_gpus(rules: Sequence[Expression], known: Sequence[Mapping[str, str]]) -> tuple[str, ...]:
    def can_launch(trait: str, name: str) -> bool:
        traits = {key: value for key, value in _traits_of_name(name).items() if key != "type"} | {trait: name}
        return _allows([rule for rule in rules if rule.key in (*traits, *_GPU_TRAITS)], traits)

    for trait in ("type", "family", "category"):
        if (names := _named(rules, trait)) is not None:
            strangers = sorted(names - {traits.get(trait) for traits in known})
            return tuple(name for name in strangers if not _may_have_gpus(name) and can_launch(trait, name))
    return ()


def _may_have_gpus(name: str) -> bool:
    return bool(_GCP_WITH_GPUS.match(name)) or not _CPU_ONLY.fullmatch(name)
