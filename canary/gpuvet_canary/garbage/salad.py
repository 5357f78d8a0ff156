"""Recognising tokens drawn at random from a vocabulary.

Healthy text may use any script and quote any other. But it sets foreign words apart, unless its own
script is written without spaces, and then that one script is on a side of every joint.
"""

import re
import unicodedata
from itertools import pairwise

_WINDOW = 120
_WRITTEN_WITH_IDEOGRAPHS = {"HIRAGANA", "KATAKANA", "IDEOGRAPHIC", "BOPOMOFO"}
_NO_SCRIPT = {"MODIFIER", "MATHEMATICAL", "MICRO", "FEMININE", "MASCULINE", "DOUBLE", "SCRIPT", "OHM", ""}
_UNSPACED = {"CJK", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"}
# Units and formulae (μm, Δx), and Hanja in Korean.
_AT_HOME_TOGETHER = ({"LATIN", "GREEK"}, {"CJK", "HANGUL"})

_LATIN_WORD = re.compile(r"[A-Za-z]{3,}")
_MISSHAPEN = re.compile(r"[a-z][A-Z]|^[b-df-hj-np-tv-xz]+$|[b-df-hj-np-tv-xz]{6}")
_CHOPPED_IDEOGRAPHS = re.compile(r"(?:[\u4e00-\u9fff]+ ){4}[\u4e00-\u9fff]")
_CLAUSE_END = re.compile(r"[.,;:!?|][*_\"')]*\s|\s[-\u2013\u2014/]\s|\n")
_SMALL_WORDS = frozenset(
    re.findall(
        r"\w+",
        "the and for are was has its not but you can one that this with from which what have been they their "
        "there will would should just since because also "
        "der die das und ist von est les des une het van dan yang",
    )
)
_LONGEST_RUN = 11


def mixes_scripts(text: str) -> bool:
    starts = range(0, len(text), _WINDOW // 2)
    return any(_is_mixed(text[start : start + _WINDOW]) for start in starts)


def is_wordless(text: str) -> bool:
    """Salad within one script. Code and lists of names look the same, so ask only where prose is due."""
    words = _LATIN_WORD.findall(text)
    misshapen = sum(bool(_MISSHAPEN.search(word)) for word in words)
    if misshapen >= max(4, len(words) / 3) or _CHOPPED_IDEOGRAPHS.search(text):
        return True
    return any(map(_lacks_grammar, _CLAUSE_END.split(text)))


def _lacks_grammar(clause: str) -> bool:
    """Nearly all of a vocabulary is long words, while a sentence is held together by a few short ones."""
    run = 0
    for word in clause.lower().split():
        # Languages that join their small words on are mostly written with letters outside ASCII.
        run = run + 1 if word.isascii() and word.strip("*_\"'()") not in _SMALL_WORDS and len(word) > 2 else 0
        if run >= _LONGEST_RUN:
            return True
    return False


def _is_mixed(text: str) -> bool:
    joints = _changes(text)
    if len(set(joints)) >= 2:
        shared = frozenset.intersection(*joints)
        if not shared or (len(joints) >= 3 and not shared & _UNSPACED):
            return True
    # A list of translations visits each script once; salad keeps coming back.
    changes = _changes(text.replace(" ", ""))
    scripts = {script for change in changes for script in change}
    return 4 <= len(scripts) <= len(changes) - 2 and not frozenset.intersection(*changes)


def _changes(text: str) -> list[frozenset[str]]:
    """The two scripts at each place where a letter of one touches a letter of the other."""
    scripts = [script_of(char) for char in text if not unicodedata.category(char).startswith("M")]
    pairs = (frozenset((a, b)) for a, b in pairwise(scripts) if a and b and a != b)
    return [pair for pair in pairs if pair not in _AT_HOME_TOGETHER]


def script_of(char: str) -> str | None:
    if not char.isalpha():
        return None
    name = unicodedata.name(char, "").removeprefix("FULLWIDTH ").removeprefix("HALFWIDTH ")
    script = name.replace("-", " ").partition(" ")[0]
    if script in _WRITTEN_WITH_IDEOGRAPHS:
        return "CJK"
    return None if script in _NO_SCRIPT else script
