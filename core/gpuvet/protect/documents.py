"""Changing a few values of a manifest, and leaving every other as it was written.

YAML readers disagree about `on`, `0755` and `1e3`. So a document with no change keeps its text, and in any
other each scalar keeps its own spelling and quotes.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from gpuvet.base.documents import parse_objects
from gpuvet.base.schema import Json
from gpuvet.stacks.templates import Place

_BOUNDARY = re.compile(r"^\ufeff?(?:(?:%.*\n)*---|\.\.\.)(?:[ \t]*\n|[ \t]+|\Z)", re.MULTILINE)


@dataclass(frozen=True)
class Edit:
    place: Place
    """What is missing on the way is made. An index one past the end appends."""
    value: object = None
    copy_of: Place = ()


@dataclass(frozen=True)
class Document:
    source: str
    text: str
    objects: list[Json]
    """Several, where it is a List."""

    def edited(self, edits: Sequence[Sequence[Edit]]) -> str:
        """Takes the edits of each of its objects."""
        if not any(edits):
            return self.text
        try:
            tree = json.loads(self.text)
        except ValueError:
            tree = _as_written(yaml.compose(self.text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
        for place, own in zip(_places(tree, ()), edits, strict=True):
            tree = _put(tree, place, applied(_get(tree, place), own))
        return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, width=2**20, allow_unicode=True)


def split(text: str, source: str) -> list[Document]:
    # The whole is read first, so that an error names the line of the file.
    parse_objects(text, source)
    parts = _BOUNDARY.split(text.replace("\r\n", "\n"))
    documents = (Document(source, part.rstrip(" "), parse_objects(part, source)) for part in parts)
    return [document for document in documents if document.text.strip()]


def joined(texts: Sequence[str]) -> str:
    # kubectl takes a stream that opens with a brace for JSON throughout.
    opening = "---\n" if len(texts) > 1 and texts[0].lstrip().startswith(("{", "[")) else ""
    return opening + "---\n".join(text if text.endswith("\n") else text + "\n" for text in texts)


def applied(tree: Any, edits: Sequence[Edit]) -> Any:
    for edit in edits:
        tree = _put(tree, edit.place, _get(tree, edit.copy_of) if edit.copy_of else edit.value)
    return tree


class _Written(str):
    node: yaml.ScalarNode


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_written(self, text: _Written) -> yaml.ScalarNode:
        return yaml.ScalarNode(text.node.tag, text.node.value, style=text.node.style or None)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # kubectl takes more for numbers and truth values than PyYAML does: 1e5, 089, 0o7, y.
        is_doubtful = re.fullmatch(r"[-+.]?\d[\d._eEoO+-]*|[yYnN]", data)
        return self.represent_scalar("tag:yaml.org,2002:str", data, "'" if is_doubtful else None)


_Dumper.add_representer(_Written, _Dumper.represent_written)
_Dumper.add_representer(str, _Dumper.represent_str)


def _as_written(node: Any) -> Any:
    if isinstance(node, yaml.MappingNode):
        yaml.constructor.SafeConstructor().flatten_mapping(node)
        return {_as_written(key): _as_written(value) for key, value in node.value}
    if isinstance(node, yaml.ScalarNode):
        text = _Written(node.value)
        text.node = node
        return text
    return [_as_written(item) for item in node.value]


def _places(tree: Any, place: Place) -> Iterator[Place]:
    """Of the objects that `parse_objects` finds, in its order."""
    if isinstance(tree, list):
        for index, item in enumerate(tree):
            yield from _places(item, (*place, index))
    elif isinstance(tree, dict) and str(tree.get("kind")).endswith("List") and "items" in tree:
        yield from _places(tree["items"], (*place, "items"))
    elif isinstance(tree, dict) and tree:
        yield place


def _get(tree: Any, place: Place) -> Any:
    for step in place:
        tree = tree[step]
    return tree


def _put(tree: Any, place: Place, value: object) -> Any:
    """A copy, since an alias may share any part with another object."""
    if not place:
        return value
    step, rest = place[0], place[1:]
    if isinstance(step, int):
        items = tree if isinstance(tree, list) else []
        return [
            *items[:step],
            _put(items[step] if step < len(items) else None, rest, value),
            *items[step + 1 :],
        ]
    entries = tree if isinstance(tree, dict) else {}
    return entries | {step: _put(entries.get(step), rest, value)}
