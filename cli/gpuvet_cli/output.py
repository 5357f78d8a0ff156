"""What every command shares: exit codes, the output formats and a terminal that treats text as text."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum, StrEnum
from typing import Annotated

import typer

from gpuvet.base.errors import CouldNotTell
from gpuvet.base.schema import Json
from gpuvet.base.text import printable


class Exit(IntEnum):
    YES = 0
    NO = 1
    BAD_INPUT = 2
    COULD_NOT_TELL = 3


EXIT_OF_ANSWER = {"yes": Exit.YES, "no": Exit.NO, "unknown": Exit.COULD_NOT_TELL}


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


OutputOption = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")]


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line))


def progress(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def print_json(document: Json) -> None:
    print(json.dumps(document, indent=2))


@contextmanager
def undecided_as(output: Format, document: Json) -> Iterator[None]:
    """With `-o json`, "could not tell" is a JSON document too: `document`, with the reason added."""
    try:
        yield
    except CouldNotTell as error:
        if output is Format.JSON:
            print_json(document | {"reason": str(error), "cause": error.cause, "fix": error.fix})
        raise
