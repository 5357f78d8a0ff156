"""Recognising a reply in which each token comes twice, as from a fault in detokenizing or in speculation."""

import re

_LONGEST_TOKEN = 20
_MOST_CHARACTERS = 2000
_FEWEST_WORDS = 4
# People double a word or two, numbers double by chance, and some scripts double their characters by rule.
_WORD = re.compile(r"[A-Za-z]{2}")


def has_doubled_tokens(text: str, *, is_short: bool = False) -> bool:
    """Whether several different words in a row are doubled or, for a reply that `is_short`, all of it is."""
    text = text.strip()[:_MOST_CHARACTERS]
    # For each place, the words of the best run of doubled pieces that ends there, and where that began.
    runs: dict[int, tuple[frozenset[str], int]] = {}
    for start in range(len(text)):
        words, began = runs.get(start, (frozenset(), start))
        for piece, end in _doubles_at(text, start):
            longer = words | {piece} if _WORD.search(piece) else words
            if len(longer) >= _FEWEST_WORDS or (is_short and longer and (began, end) == (0, len(text))):
                return True
            if end not in runs or began < runs[end][1]:
                runs[end] = longer, began
    return False


def _doubles_at(text: str, start: int) -> list[tuple[str, int]]:
    """Each piece that starts here and comes again at once, with where the next piece would start."""
    found = []
    for stop in range(start + 1, min(start + _LONGEST_TOKEN, len(text)) + 1):
        if text[stop - 1].isspace():
            break
        piece, again = text[start:stop], stop + text.startswith(" ", stop)
        if text.startswith(piece, again):
            end = again + len(piece)
            found.append((piece, end + text.startswith(" ", end)))
    return found
