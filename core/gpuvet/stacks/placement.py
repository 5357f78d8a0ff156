"""The block that keeps a workload on eligible nodes, in each stack's own fields."""

from collections.abc import Sequence

from gpuvet.base.schema import Json
from gpuvet.objects import labels as keys

_AFFINITY_AT = {
    "pod": "spec",
    "deployment": "spec.template.spec",
    "kserve": "spec.predictor",
    "llmisvc": "spec.template",
}
_SELECTOR_AT = {
    "kaito": "resource.labelSelector.matchLabels",
    "inferenceset": "spec.labelSelector.matchLabels",
    # An affinity here would replace the accelerator class's own, while selectors are merged.
    "ome": "spec.engine.nodeSelector",
    "giantswarm": "spec.scheduling.nodeSelector",
}


def can_list_types(stack: str) -> bool:
    return stack in _AFFINITY_AT


def placement(stack: str, preset: str, instance_types: Sequence[str] = ()) -> Json:
    """A stack that has only equality is held to the first of `instance_types`."""
    label = keys.PRESET_PREFIX + preset
    if not can_list_types(stack):
        selector = {label: "eligible"} | ({keys.INSTANCE_TYPE: instance_types[0]} if instance_types else {})
        return _nested(_SELECTOR_AT[stack], selector)
    wanted = {label: ["eligible"], keys.INSTANCE_TYPE: list(instance_types)}
    expressions = [
        {"key": key, "operator": "In", "values": values} for key, values in wanted.items() if values
    ]
    path = f"{_AFFINITY_AT[stack]}.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
    return _nested(path, {"nodeSelectorTerms": [{"matchExpressions": expressions}]})


def _nested(path: str, block: Json) -> Json:
    for key in reversed(path.split(".")):
        block = {key: block}
    return block
