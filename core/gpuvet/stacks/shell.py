"""Enough of the shell to find the words of a command in a container's script. Nothing is run."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

UNKNOWN = "\0"
"""Stands in a word for what only running the script would tell."""

_MOST_CHARACTERS = 2**17
"""Linux's limit for one argument. It also stops variables that double each other."""
_TOKEN = re.compile(
    r"""(?P<skip>[ \t]+|\\\n|\#[^\n]*|(?:\d?[<>]+&?|&>+)[ \t]*[^\s;&|]*)
      | (?P<end>[;&|\n()]+)
      | (?P<word>(?:\$\([^()]*+\)|\$\{[^{}]*+\}|`[^`]*+`
                 |'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|[^\s;&|()<>'"\\])++)""",
    re.VERBOSE | re.DOTALL,
)
_EXPANSION = r"\$\([^()]*+\)|`[^`]*+`|\$\{[^{}]*+\}|\$[A-Za-z_]\w*|\$[@*\d]"
_PART = re.compile(rf"""{_EXPANSION}|'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|.""", re.DOTALL)
_QUOTED_PART = re.compile(rf"""{_EXPANSION}|\\[$`"\\\n]""")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")
_WHOLE_ARRAY = re.compile(r'"?\$\{(\w+)\[@\]\}"?')
_TESTS = ("[", "[[", "test")
_BRANCHES = ("if", "for", "while", "until", "case")
_PREFIXES = ("exec", "env", "then", "else", "do", "nohup", "{", "}", "fi", "done", "esac")


class Unreadable(Exception):
    """The text is beyond this reader, or is no valid shell."""


@dataclass
class Script:
    variables: dict[str, str]
    arguments: Sequence[str] = ()
    """$0 and on."""
    commands: list[list[str]] = field(default_factory=list)
    exported: dict[str, str] = field(default_factory=dict)
    unset: list[str] = field(default_factory=list)
    """Variables that were read, and that neither the script nor the manifest sets."""
    _has_branched: bool = False
    _arrays: dict[str, list[str]] = field(default_factory=dict)
    _copied: int = 0
    """The characters taken from arrays, which can double each other too."""

    def read(self, text: str, may_eval: bool = True) -> "Script":
        follows_a_test = False
        for raw in _raw_commands(text):
            self._has_branched |= raw[0] in _BRANCHES
            may_not_run, follows_a_test = self._has_branched or follows_a_test, raw[0] in _TESTS
            if (at := next((i for i, word in enumerate(raw) if word.endswith("=(")), None)) is not None:
                items = [UNKNOWN] if may_not_run else [w for one in raw[at + 1 :] for w in self.expand(one)]
                name = raw[at].rstrip("+=(")
                self._arrays[name] = self._arrays.get(name, []) + items if "+" in raw[at] else items
                continue
            raw = raw[next((i for i, word in enumerate(raw) if word not in _PREFIXES), len(raw)) :]
            exports = raw[:1] == ["export"]
            raw = raw[exports:]
            count = next((i for i, word in enumerate(raw) if not _ASSIGNMENT.match(word)), len(raw))
            words = [word for one in raw[count:] for word in self.expand(one)]
            for name, _, value in (word.partition("=") for word in raw[:count]):
                if name.endswith("+"):
                    name, value = name[:-1], f'"${{{name[:-1]}:-}}"{value}'
                self.variables[name] = UNKNOWN if may_not_run else " ".join(self.expand(value))
                if exports or words:
                    self.exported[name] = self.variables[name]
            if words[:1] == ["eval"] and may_eval:
                self.read(" ".join(words[1:]), may_eval=False)
            elif words and not exports:
                self.commands.append(words)
        return self

    def expand(self, raw: str) -> list[str]:
        if raw in ('"$@"', '"${@}"'):
            return list(self.arguments[1:])
        if (array := _WHOLE_ARRAY.fullmatch(raw)) and (items := self._arrays.get(array[1])) is not None:
            self._copied += len(" ".join(items))
            if self._copied > _MOST_CHARACTERS:
                raise Unreadable
            return list(items)
        words: list[str | None] = [None]
        size = 0
        for part in _PART.findall(raw):
            pieces = self._pieces(part)
            if (size := size + sum(len(piece or "") for piece in pieces)) > _MOST_CHARACTERS:
                raise Unreadable
            if pieces[0] is not None:
                words[-1] = (words[-1] or "") + pieces[0]
            words += pieces[1:]
        return [word for word in words if word is not None]

    def _pieces(self, part: str) -> list[str | None]:
        """A part's text, cut where the shell starts a new word. None is no text, and "" is empty quotes."""
        if len(part) == 1:
            return [part]
        if part[0] == "'":
            return [part[1:-1]]
        if part[0] == '"':
            if len(part) * max(map(len, self.variables.values()), default=0) > _MOST_CHARACTERS**2 // 16:
                raise Unreadable
            return [_QUOTED_PART.sub(lambda found: self._value(found[0]), part[1:-1])]
        if part[0] == "\\":
            return [self._value(part) or None]
        return [piece or None for piece in re.split(r"\s+", self._value(part))]

    def _value(self, part: str) -> str:
        if part[0] == "\\":
            return part[1].replace("\n", "")
        if part.startswith("$(") and self.variables.get(part[2:-1]) == part:
            return part
        if not (match := re.fullmatch(r"\$\{?(\w+|[@*])(?::?[-=]([^$`}]*))?\}?", part)):
            return UNKNOWN
        name, default = match[1], match[2]
        if name in "@*":
            return " ".join(self.arguments[1:])
        known = {str(i): word for i, word in enumerate(self.arguments)} if name.isdigit() else self.variables
        if name not in known and default is None:
            self.unset.append(name)
        return known.get(name) or (default or "").strip("'\"")


def split_flags(text: str, variables: Mapping[str, str]) -> list[str]:
    """Flags that a stack pastes into a script. Bare JSON is kept whole, since a shell would only break it."""
    name, equals, value = text.partition("=")
    if _is_json(value if equals and name.startswith("-") else text):
        return [text]
    script = Script(dict(variables))
    words = [word for raw in _raw_commands(text) for one in raw for word in script.expand(one)]
    if script.unset or any(UNKNOWN in word for word in words):
        raise Unreadable
    return words


def _is_json(text: str) -> bool:
    try:
        return text.startswith(("{", "[")) and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False


def _raw_commands(text: str) -> Iterator[list[str]]:
    if len(text) > _MOST_CHARACTERS:
        raise Unreadable
    text, position, words = text.replace("\r\n", "\n") + "\n", 0, []
    is_in_array = False
    while position < len(text):
        if not (token := _TOKEN.match(text, position)):
            raise Unreadable
        position = token.end()
        if token["word"] and text.startswith("(", position) and _ASSIGNMENT.fullmatch(token["word"]):
            words.append(f"{token['word']}(")
            position, is_in_array = position + 1, True
        elif token["word"]:
            words.append(token["word"])
        elif token["end"] and words and (")" in token["end"] or not is_in_array):
            yield words
            words, is_in_array = [], False
    if words:
        yield words
