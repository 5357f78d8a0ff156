"""Recognising a model that is stuck on one unit of text, or on a handful of words."""

import re
from collections.abc import Iterator

_LONGEST_UNIT = 300
_RUN = re.compile(rf"(.{{1,{_LONGEST_UNIT}}}?)\1{{3,}}", re.DOTALL)
_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`", re.DOTALL)
# Rules, table borders, indentation, numbers and arrays repeat by nature.
_LAYOUT = re.compile(r"[-=_*#~|+:.\s\u2500-\u259f]+|[\d\s,.\[\]|]*\d[\d\s,.\[\]|]*")
_TABLE_ROW = re.compile(r"^[^\n]*\|[^\n]*", re.MULTILINE)

_ONE_TOKEN = re.compile(r"(\s?\S{1,20}?|\s)\1{7,}")

_WINDOW_WORDS = 30
_FEWEST_WORDS = 5


def find_loop(text: str, prompt: str) -> str | None:
    """Describe the first loop in `text`. One that `prompt` holds too is only an echo."""
    code = [match.span() for match in _CODE.finditer(text)]
    for run in _runs(text):
        unit = run[1]
        if run[0].strip() and run[0].strip() in prompt:
            continue
        in_code = any(start <= run.start() < end for start, end in code)
        natural = in_code or _LAYOUT.fullmatch(unit) or _TABLE_ROW.fullmatch(unit)
        if _is_endless(run, text) if natural else _is_too_long(run):
            return f"one piece of text repeated {len(run[0]) // len(unit)} times"
    if _circles(without_code(text)) and not _circles(prompt):
        return "the same few words over and over"
    return None


def is_one_token_throughout(text: str) -> bool:
    return bool(_ONE_TOKEN.fullmatch(text))


def without_code(text: str) -> str:
    return _CODE.sub("\n", text)


def _runs(text: str) -> Iterator[re.Match[str]]:
    """Every run, also one whose unit opens with a shorter run, as an indented line does."""
    yield from _RUN.finditer(text)
    for size in range(5, min(_LONGEST_UNIT, len(text) // 4) + 1):
        if text.endswith(text[-size:] * 4):
            if run := re.search(rf"({re.escape(text[-size:])})\1{{3,}}\Z", text):
                yield run
            return


def _is_too_long(run: re.Match[str]) -> bool:
    # People write "!!!" and "very very very"; the longer the unit, the fewer repeats are natural.
    size, repeats = len(run[1]), len(run[0]) // len(run[1])
    return repeats >= (16 if size == 1 else 10 if size <= 3 else 6 if size <= 11 else 4)


def _is_endless(run: re.Match[str], text: str) -> bool:
    """A border or an array comes to an end, and text follows it."""
    size = len(run[0])
    if run[1].startswith(text[run.end() :].rstrip()):
        return size >= 160 or (size >= 32 and 2 * size >= len(text))
    return size >= 600


def _circles(text: str) -> bool:
    words = re.findall(r"\w+", _TABLE_ROW.sub("", text).lower())
    windows = (set(words[i : i + _WINDOW_WORDS]) for i in range(len(words) - _WINDOW_WORDS + 1))
    return any(
        len(window) <= _FEWEST_WORDS and any(word.isalpha() and len(word) > 1 for word in window)
        for window in windows
    )
