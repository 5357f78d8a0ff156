"""The base of every object that gpuvet stores or reads: frozen, and camelCase on the wire."""

import difflib
import typing
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from gpuvet.base.errors import BadInput

Json = dict[str, Any]

_MOST_PROBLEMS = 5
_PLAINER = {
    "model_type": "should be a mapping",
    "dict_type": "should be a mapping",
    "tuple_type": "should be a list",
}


def _wire_name(field: str) -> str:
    return to_camel(field.rstrip("_")).replace("Gib", "GiB").replace("Mib", "MiB")


class Model(BaseModel):
    """Written by gpuvet. Unknown fields are ignored, so that two releases can run side by side."""

    model_config = ConfigDict(
        alias_generator=_wire_name,
        populate_by_name=True,
        frozen=True,
        protected_namespaces=(),
        defer_build=True,
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class UserModel(Model):
    """Written by a user. An unknown field is a typo that must not pass unnoticed."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


M = TypeVar("M", bound=Model)


def parse(model: type[M], data: object, source: str) -> M:
    """Validate what a user wrote, naming each wrong field. Values are left out: they may be secrets."""
    try:
        return model.model_validate(data, by_name=False)
    except ValidationError as error:
        problems = [_describe(model, e["type"], e["loc"], e["msg"]) for e in error.errors()]
        raise BadInput(f"{source}: {'; '.join(problems[:_MOST_PROBLEMS])}", source=source) from None


def mapping(value: object) -> Json:
    """For a stranger's JSON, in which a value of the wrong type counts as absent."""
    return value if isinstance(value, dict) else {}


def did_you_mean(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """A hint to append to a message, or nothing where no choice is close."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=likeness)
    return f" (did you mean {by_lower_case[close[0]]}?)" if close else ""


def _describe(model: type[Model], kind: str, location: Sequence[int | str], message: str) -> str:
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if kind == "extra_forbidden":
        return f"unknown field {path}{did_you_mean(str(location[-1]), _fields_at(model, location[:-1]))}"
    if kind == "missing":
        return f"{path} is required"
    message = _PLAINER.get(kind) or message.removeprefix("Value error, ")
    return f"{path}: {message}" if path else message


def _fields_at(model: type[Model], location: Sequence[int | str]) -> list[str]:
    fields = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
    names = [part for part in location if isinstance(part, str)]
    if not names:
        return list(fields)
    inner = _model_within(fields.get(names[0]))
    return _fields_at(inner, names[1:]) if inner else []


def _model_within(annotation: object) -> type[Model] | None:
    if isinstance(annotation, type) and issubclass(annotation, Model):
        return annotation
    return next(filter(None, map(_model_within, typing.get_args(annotation))), None)
