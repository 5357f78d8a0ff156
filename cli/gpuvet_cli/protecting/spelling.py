"""YAML with each scalar kept as it was spelt, since readers disagree about `on`, `0755`, `1:30` and `1e3`."""

import base64
import json
from contextlib import suppress
from typing import Any

import yaml

from gpuvet.base.scalars import TEXT_TAG, Dumper, Loader, kubectl_value

_RESOLVER: Any = yaml.resolver.Resolver()


class _Written(str):
    node: yaml.ScalarNode


Dumper.add_representer(
    _Written, lambda _, text: yaml.ScalarNode(text.node.tag, text.node.value, style=text.node.style or None)
)


def is_json(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(json.loads(text, parse_constant=int), dict | list)
    return False


def compose(text: str) -> Any:
    return yaml.compose(text, Loader)


def read(text: str) -> Any:
    return json.loads(text) if is_json(text) else _as_written(compose(text))


def as_kubectl_reads(tree: Any) -> Any:
    """What `read` gave, as JSON's values."""
    if isinstance(tree, dict):
        return {as_kubectl_reads(key): as_kubectl_reads(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return [as_kubectl_reads(item) for item in tree]
    if not isinstance(tree, _Written):
        return tree
    if tree.node.tag.endswith(":binary"):
        return base64.b64decode(tree).decode(errors="replace")
    is_tagged_as_text = tree.node.tag == TEXT_TAG != _RESOLVER.resolve(yaml.ScalarNode, tree, (True, False))
    return str(tree) if tree.node.style or is_tagged_as_text else kubectl_value(str(tree))


def _as_written(node: Any) -> Any:
    if isinstance(node, yaml.MappingNode):
        yaml.constructor.SafeConstructor().flatten_mapping(node)
        return {_as_written(key): _as_written(value) for key, value in node.value}
    if isinstance(node, yaml.ScalarNode):
        text = _Written(node.value)
        text.node = node
        return text
    return node and [_as_written(item) for item in node.value]
