"""Stray tokens beside the answer to the built-in question. Another prompt could have asked for any of it."""

import re
import unicodedata
from itertools import groupby

from gpuvet_canary.garbage.one_word import PARIS
from gpuvet_canary.garbage.salad import script_of

# A byte after the first of a character, as Latin-1, Windows-1252 and byte-level BPE show it.
_TRAILING = (
    r"[\x80-\xbf\u0122-\u0143\u0152\u0153\u0160\u0161\u0178\u017d\u017e\u0192\u02c6\u02dc\u2013-\u2122]"
)
_MISREAD = rf"[\xc2-\xdf]{_TRAILING}|[\xe0-\xf4]{_TRAILING}{{2}}"
_RAW_BYTES = re.compile(rf"[ĠĊ▁]|Ã{_TRAILING}|â[€Ģ]|ðŁ|ðŸ|(?:{_MISREAD}){{2}}")

_IN_ITS_OWN_SCRIPT = re.compile(
    rf"{PARIS}|法[国國]|首都|答|フランス|프랑스|수도|정답|франц|столиц|ответ|γαλλ|فرنسا|فرانس|צרפת|फ्रांस|ฝรั่งเศส",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"\([^()\n]{1,100}\)")
_GLUED_FRAGMENT = re.compile(r"[\u0400-\u04ff\u4e00-\u9fff][._]?[a-z]{2}")
_MOST_STRAY_WORDS = 3
_MOST_STRAY_IDEOGRAPHS = 9

# Punctuation of sentences, Markdown's emphasis, borders and emoji.
_ORDINARY = re.compile(
    r"""[.,:!?'"*`¡«»¿°\u2010-\u201f•…\u2500-\u257f\u2600-\u27bf\u3000-\u303f\uff00-\uffef\U0001f000-\U0001faff-]"""
)
_MOST_SYMBOLS = 9
_MOST_SYMBOLS_IN_A_ROW = 4


def find_debris(answer: str) -> str | None:
    if _RAW_BYTES.search(answer):
        return "bytes that were not decoded"
    is_salad = _strays(answer) or len(_GLUED_FRAGMENT.findall(answer)) >= 2 or _has_loose_symbols(answer)
    return "token salad" if is_salad else None


def _strays(answer: str) -> bool:
    """Healthy text in another script names the subject in that script, or is a short gloss."""
    at_home = {script_of(word[0]) for word in _IN_ITS_OWN_SCRIPT.findall(answer)}
    letters = (char for char in _ASIDE.sub(" ", answer) if not unicodedata.category(char).startswith("M"))
    runs = [(script, len(list(run))) for script, run in groupby(letters, script_of)]
    strays = [(script, size) for script, size in runs if script not in {*at_home, "LATIN", None}]
    return (
        len({script for script, _ in strays}) > 1
        or len(strays) > _MOST_STRAY_WORDS
        or sum(size for script, size in strays if script == "CJK") > _MOST_STRAY_IDEOGRAPHS
    )


def _has_loose_symbols(answer: str) -> bool:
    """LaTeX, JSON and links use a few kinds of symbol, and open what they close."""
    runs = [set(run) for is_symbol, run in groupby(answer, _is_symbol) if is_symbol]
    kinds = len(set().union(*runs))
    unopened = sum(max(0, answer.count(close) - answer.count(start)) for start, close in ("()", "[]", "{}"))
    return (
        kinds > _MOST_SYMBOLS
        or any(len(run) > _MOST_SYMBOLS_IN_A_ROW for run in runs)
        or (unopened >= 2 and kinds > _MOST_SYMBOLS_IN_A_ROW)
    )


def _is_symbol(char: str) -> bool:
    return unicodedata.category(char)[0] in "PS" and not _ORDINARY.match(char)
