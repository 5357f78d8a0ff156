"""Flaws that only the built-in question can show, because its answer is short and its wording is known."""

import re

PARIS = (
    r"(?<![a-z])(?<!not )(?<!n't )(?<!unlike )(?<!rather than )(?<!instead of )"
    r"(?:par[ií]s|parigi|parijs|pary[żz]|paříž|pariisi|párizs|pari[zž]|parys)(?![a-z])"
    r"|париж|παρίσι|巴黎|パリ|파리|باريس|پاریس|پیرس|פריז|पेरिस|প্যারিস|ปารีส"
)

# A rule or a border has a line of its own, so it never follows a word.
_TRAIL = re.compile(r"(?:\. ?){10}|…{5}|\w\.? ?([*_=#~`-])\1{15}")
_STUTTER = re.compile(r"(\b\w+\W+)\1{3,}|(\b\w.{11,60})\2{2,}|([,;!?/\\])\3{7,}", re.DOTALL)
_FILLER = "a|an|and|are|as|at|be|by|for|from|in|is|it|of|on|or|so|that|the|this|to|was|were|with"
_FILLER_RUN = re.compile(rf"(?:\b(?:{_FILLER})\s+){{10,}}")
_NAMES_A_PLACE = re.compile(
    r"\b(?:[Cc]apital(?: city)?(?: of France)?|answer(?: to \w+ question)?) is:? "
    r"(?!The\b)[A-Z][a-z]{2,}(?=\W)"
)
_OPENS_WITH_A_PLACE = re.compile(
    r"\W*(?:(?:The capital(?: city)? of France|France's capital) is (?!The\b)"
    r"([A-Z][a-z]{2,})\b(?! Paris| of )"
    r"|(?!It\b|This\b|That\b|What\b|Which\b|Here\b)([A-Z][a-z]{2,}) is the capital of France"
    r"|(Lyon|Marseille|Nice|Toulouse|Bordeaux|London|Berlin|Madrid|Rome|Brussels)(?:[.\n]|, (?:al)?though))"
)
_CORRECTION = re.compile(r"\b(?:actually|wait|no|sorry|mean|kidding|correction)\b", re.IGNORECASE)
_DENIAL = re.compile(r" (?:is not|isn.t) (?:the|its|a|France's) capital\b(?! of (?!France))")


def plain(answer: str) -> str:
    """Without Markdown's emphasis, which could part a word from its negation."""
    return re.sub(r"[*_`]", "", answer)


def find_babble(answer: str) -> str | None:
    if _STUTTER.search(f"{answer.lower()} ") or _TRAIL.search(answer):
        return "one piece of text over and over"
    return "words that make no sentence" if _FILLER_RUN.search(answer.lower()) else None


def names_a_place(answer: str) -> bool:
    """Whether the answer has been given, so that more tokens could not mend it."""
    return bool(_NAMES_A_PLACE.search(plain(answer)))


def opens_with_another_place(answer: str) -> bool:
    """Whether the answer was given wrongly, so that a later mention of the right word is only a mention."""
    opening = _OPENS_WITH_A_PLACE.match(answer)
    if opening is None or _CORRECTION.search(answer):
        return False
    return not re.match(PARIS, next(filter(None, opening.groups())), re.IGNORECASE)


def denies(rest: str) -> bool:
    """Whether what follows the right word takes it back."""
    return bool(_DENIAL.match(rest))
