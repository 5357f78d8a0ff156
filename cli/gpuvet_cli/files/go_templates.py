"""Enough of Go's text/template for the placeholders that KServe and OME fill in: fields, `if` and `with`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json, mapping

# A chat template has braces too, and none of these fields.
_PLACEHOLDER = re.compile(
    r"\{\{(?:[^{}]{0,200}[\s(-])?\.(Spec|ObjectMeta|GlobalConfig|Name|Namespace|Labels|Annotations)\b"
)
_ACTION = re.compile(r"\{\{(-\s)?([^{}]*?)(\s-)?\}\}")
_TERM = re.compile(r"""`[^`]*`|"[^"]*"|[()]|[^\s()]+""")
_MOST_CHARACTERS = 2**17
_FUNCTIONS: dict[str, Any] = {
    "and": lambda *values: next((value for value in values if not value), values[-1]),
    "or": lambda *values: next(filter(None, values), values[-1]),
    "not": lambda value: not value,
    "eq": lambda one, *others: one in others,
    "ne": lambda one, other: one != other,
    "gt": lambda one, other: (one or 0) > other,
    "index": lambda holder, key: mapping(holder).get(key),
    "ChildName": lambda parent, suffix: f"{parent}{suffix}",
}


@dataclass
class _Block:
    dot: object
    is_shown: bool
    is_settled: bool
    """Whether no later branch can be taken."""


def has_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def filled(fields: Fields, root: Json) -> Fields:
    """A text that cannot be filled in stays as it is."""

    def walk(value: object) -> object:
        if isinstance(value, dict):
            return {key: walk(item) for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item) for item in value]
        if not isinstance(value, str) or not has_placeholder(value):
            return value
        try:
            return _render(value, root)
        except (LookupError, TypeError, ValueError, RecursionError):
            return value

    return Fields(walk(fields.value), fields.source, fields.path)


def _render(text: str, root: Json) -> str:
    blocks, out, position, trims, size = [_Block(root, True, True)], [], 0, False, 0
    for action in _ACTION.finditer(text):
        literal = text[position : action.start()]
        literal = literal.lstrip() if trims else literal
        position, trims, block = action.end(), bool(action[3]), blocks[-1]
        out += [literal.rstrip() if action[1] else literal] if block.is_shown else []
        match _TERM.findall(action[2]):
            case ["if" | "with" as word, *terms]:
                value = block.is_shown and _value(terms, block.dot)
                dot = value if word == "with" and value else block.dot
                blocks.append(_Block(dot, bool(value), bool(value) or not block.is_shown))
            case ["else", *terms]:
                block.dot = blocks[-2].dot
                block.is_shown = not block.is_settled and (not terms or bool(_value(terms[1:], block.dot)))
                block.is_settled |= block.is_shown
            case ["end"]:
                blocks.pop()
            case terms if block.is_shown and not action[2].lstrip().startswith("/*"):
                out.append(_printed(_value(terms, block.dot)))
                if (size := size + len(out[-1])) > _MOST_CHARACTERS:
                    raise ValueError
    (_,) = blocks
    return "".join(out) + (text[position:].lstrip() if trims else text[position:])


def _printed(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise TypeError
    return str(value).lower() if isinstance(value, bool) else str(value)


def _value(terms: list[str], dot: object) -> object:
    return _call(iter(terms), dot)


def _call(terms: Iterator[str], dot: object) -> object:
    function = None
    values: list[object] = []
    for term in terms:
        if term == ")":
            break
        if term in _FUNCTIONS and not values and not function:
            function = _FUNCTIONS[term]
        else:
            values.append(_call(terms, dot) if term == "(" else _operand(term, dot))
    if function:
        return function(*values)
    (value,) = values
    return value


def _operand(term: str, dot: object) -> object:
    if term[0] in '`"':
        return term[1:-1]
    if term[0] != ".":
        return int(term)
    # Go's names differ from the manifest's only in their capitals.
    for name in filter(None, term.lower().split(".")):
        dot = next((value for key, value in mapping(dot).items() if str(key).lower() == name), None)
    return dot
