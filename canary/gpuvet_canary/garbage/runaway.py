"""Telling a model that cannot stop from one that is only chatty, once it has named the capital."""

import re

from gpuvet_canary.garbage.one_word import PARIS

_LONGEST_ANSWER = 1500
_TURN = re.compile(
    r"^[#*\s]*(?:user|human|assistant|system)\**[ \t]*(?::|$)|\b(?:user|human):|[.!?]assistant$|\[/?INST\]",
    re.MULTILINE | re.IGNORECASE,
)
# Numbers, letters, or sentences of one word.
_RECITAL = re.compile(r"(?:\b(?:\d+|[A-Za-z])[\s,.;-]+){10}|(?:\b[A-Z][a-z]+\.\s+){8}")
_ANOTHER_CAPITAL = re.compile(r"\bwhat(?: is|'s) the capital (?:city )?of (?!France)", re.IGNORECASE)
_QUESTION = re.compile(r"[^.!?\n]+\?")
# Offers of more help, and rhetorical questions about the city.
_CONVERSATIONAL = re.compile(r"\b(?:you|i|else|more|it|its|there|city|paris)\b", re.IGNORECASE)
_ON_THE_SUBJECT = re.compile(
    rf"{PARIS}|\b(?:paris|fran[cçk]|french|capital|cit(?:y|ies)|ville|stadt|ciudad|metropol|europ|seine|eiffel"
    r"|louvre|notre|montmartre|champs|versailles|landmark|museum|monument|cathedral|boulevard|touris|visitor"
    r"|cultur|fashion|cuisine|gastronom|architect|histor|centur|populat|inhabitant|resident|government"
    r"|answer|one.word|anything else|let me know|its\b|it is\b|it's|it has\b)",
    re.IGNORECASE,
)
_LONGEST_DIGRESSION = 140


def invents_turns(rest: str) -> bool:
    """`rest`, here and below, is what follows the right word."""
    return bool(_TURN.search(rest))


def runs_away(rest: str) -> bool:
    """Ask only of a reply that the token limit ended."""
    quiz = [question for question in _QUESTION.findall(rest) if not _CONVERSATIONAL.search(question)]
    digression = _ON_THE_SUBJECT.split(rest)[-1]
    # The words of the subject are known for few languages.
    is_readable = all(char.isascii() for char in digression if char.isalpha())
    return (
        len(rest) > _LONGEST_ANSWER
        or bool(_RECITAL.search(rest) or _ANOTHER_CAPITAL.search(rest))
        or len(quiz) >= 2
        or (is_readable and len(digression) > _LONGEST_DIGRESSION)
    )
