"""What an engine's log says as it works and as it fails. The words themselves are in `wording.yaml`."""

import functools
import re
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator

from gpuvet.base.documents import read_objects
from gpuvet.base.schema import UserModel
from gpuvet.records.causes import Cause

AnyOf = Annotated[re.Pattern[str], BeforeValidator(lambda patterns: "|".join(patterns) or "(?!)")]


class Symptom(UserModel):
    """What an engine, CUDA, torch, the Hub or the system says when it stops the engine."""

    pattern: AnyOf
    cause: Cause
    meaning: str
    engine: str | None = None
    """The only one that says it."""
    leads_to: AnyOf | None = None
    """A vaguer exception that this explains, even where it was only a warning, and long before."""
    is_often_survived: bool = False
    """Libraries complain of it and go on, so a complaint never outranks an exception."""


class Wording(UserModel):
    symptoms: tuple[Symptom, ...]
    dying: AnyOf
    """Announces the exception that ends a process."""
    wrapper: AnyOf
    """An exception that only passes on another."""
    survives: AnyOf
    """Announces an error that the engine goes on from."""
    child: AnyOf
    """The name of a process that can die while others go on logging."""
    fallback: AnyOf
    wants_weights: AnyOf
    has_weights: AnyOf


@functools.cache
def wording_of(engine: str) -> Wording:
    (table,) = read_objects(Path(__file__).with_suffix(".yaml"))
    symptoms = [symptom for symptom in table["symptoms"] if symptom.get("engine", engine) == engine]
    return Wording.model_validate(table["engines"][engine] | {"symptoms": symptoms})
