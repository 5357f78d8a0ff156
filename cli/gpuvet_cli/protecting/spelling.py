"""YAML with each scalar kept as it was spelt, since readers disagree about `on`, `0755`, `1:30` and `1e3`."""

import base64
import json
import math
import re
from contextlib import suppress
from typing import Any

import yaml

_TEXT = "tag:yaml.org,2002:str"
_RESOLVER: Any = yaml.resolver.Resolver()
_WORDS: dict[str, bool | None] = {
    spelt: value
    for words, value in (("y yes on true", True), ("n no off false", False), ("~ null", None))
    for word in words.split()
    for spelt in (word, word.title(), word.upper())
} | {"": None}
_WHOLE = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO]?[0-7]+|0[bB][01]+|0|[1-9][0-9]{0,18})")
_FRACTION = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class _Written(str):
    node: yaml.ScalarNode


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_written(self, text: _Written) -> yaml.ScalarNode:
        return yaml.ScalarNode(text.node.tag, text.node.value, style=text.node.style or None)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar(_TEXT, data, None if isinstance(_unquoted(data), str) else "'")


_Dumper.add_representer(_Written, _Dumper.represent_written)
_Dumper.add_representer(str, _Dumper.represent_str)


def is_json(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(json.loads(text, parse_constant=int), dict | list)
    return False


def compose(text: str) -> Any:
    return yaml.compose(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def read(text: str) -> Any:
    return json.loads(text) if is_json(text) else _as_written(compose(text))


def dump(tree: object) -> str:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, width=2**20, allow_unicode=True)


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
    is_tagged_as_text = tree.node.tag == _TEXT != _RESOLVER.resolve(yaml.ScalarNode, tree, (True, False))
    return str(tree) if tree.node.style or is_tagged_as_text else _unquoted(str(tree))


def _unquoted(text: str) -> object:
    digits = text if text.startswith("_") else text.replace("_", "")
    if _WHOLE.fullmatch(digits):
        return int(digits, 8 if re.match(r"[-+]?0[0-7]", digits) else 0)
    if _FRACTION.fullmatch(digits) and math.isfinite(number := float(digits)):
        return number
    return _WORDS.get(text, text)


def _as_written(node: Any) -> Any:
    if isinstance(node, yaml.MappingNode):
        yaml.constructor.SafeConstructor().flatten_mapping(node)
        return {_as_written(key): _as_written(value) for key, value in node.value}
    if isinstance(node, yaml.ScalarNode):
        text = _Written(node.value)
        text.node = node
        return text
    return node and [_as_written(item) for item in node.value]
