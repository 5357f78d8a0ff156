"""Text for people: safe to show whoever wrote it, with counts, times and lists as they read in a sentence."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime

_INVISIBLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_TERMINAL_CODE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")

_HALF_A_LINE = 40


def printable(text: str) -> str:
    """Escape whatever a terminal would obey, or a log would take for a new line."""
    if text.isprintable():
        return text
    return "".join(
        char.encode("unicode_escape").decode() if unicodedata.category(char) in _INVISIBLE else char
        for char in text
    )


def without_colour(line: str) -> str:
    return _TERMINAL_CODE.sub("", line)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters, ending in an ellipsis where some were cut."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def briefly(names: Sequence[str], noun: str) -> str:
    """The names where they are short enough, and otherwise their number and the first."""
    if len(names) <= 1 or len(", ".join(names)) <= _HALF_A_LINE:
        return ", ".join(names)
    return f"{counted(len(names), noun)}, such as {names[0]}"


def when(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%d %H:%M UTC")
