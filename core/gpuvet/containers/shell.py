"""The commands of a container's script, parsed by tree-sitter, with variables expanded. Nothing is run."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from gpuvet.containers.environment import MOST_CHARACTERS, UNKNOWN

COMPUTED = re.compile(rf"{UNKNOWN}|\$\(<[^)]*\)")
"""Matches what only running the script would tell. `$(<FILE)` stands for what a file holds."""

_BASH = Language(tree_sitter_bash.language())
_BRANCHES = ("if_statement", "for_statement", "c_style_for_statement", "while_statement", "case_statement")
_EXPANSIONS = ("simple_expansion", "expansion", "command_substitution", "arithmetic_expansion")
_NOT_TEXT = ("process_substitution", "ansi_c_string", "brace_expression")
_PREFIXES = ("exec", "env", "nohup")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_FILE_READ = re.compile(r"""\$\((?:cat +|< *)["']?(/[\w./-]+)["']?\)""")
_WHOLE_ARRAY = re.compile(r'"?\$\{(\w+)\[@\]\}"?')


@dataclass
class Script:
    variables: dict[str, str]
    arguments: Sequence[str] = ()
    """$0 and on."""
    may_have_more: bool = False
    """Whether the cluster may set variables that are not listed."""
    commands: list[list[str]] = field(default_factory=list)
    exported: dict[str, str] = field(default_factory=dict)
    unset: list[str] = field(default_factory=list)
    """Variables that were read, and that neither the script nor the manifest sets."""
    is_whole: bool = True
    """Not where it is malformed or too long. Its commands are then guesses, and its variables unknown."""
    _arrays: dict[str, list[str]] = field(default_factory=dict)
    _copied: int = 0
    """The characters taken from variables, which can double each other."""

    def read(self, text: str, may_eval: bool = True, may_not_run: bool = False) -> "Script":
        source = text[:MOST_CHARACTERS].replace("\r\n", "\n").encode(errors="replace") + b"\n"
        root = Parser(_BASH).parse(source).root_node
        self.is_whole &= len(text) <= MOST_CHARACTERS and not root.has_error
        # A long chain of && is a deep tree, so this does not recurse.
        waiting = [(root, may_not_run)]
        while waiting:
            node, is_unsure = waiting.pop()
            if node.type == "command":
                self._command(node, is_unsure, may_eval)
            elif node.type == "variable_assignment":
                self._assign(node, is_unsure)
            elif node.type == "declaration_command":
                self._declare(node, is_unsure)
            elif node.type == "file_redirect" and self.commands:
                # The words after a redirection still belong to its command.
                self.commands[-1] += self._words(node.children_by_field_name("destination")[1:])
            elif node.type not in (*_EXPANSIONS, *_NOT_TEXT):
                if node.type == "for_statement":
                    self.variables[_text(node.child_by_field_name("variable"))] = UNKNOWN
                waiting += reversed([(child, is_unsure or maybe) for child, maybe in _parts(node)])
        return self

    def _command(self, node: Node, is_unsure: bool, may_eval: bool) -> None:
        name = node.child_by_field_name("name")
        words = self._words([*(name.children if name else ()), *node.children_by_field_name("argument")])
        for assignment in (child for child in node.children if child.type == "variable_assignment"):
            self._export(self._assign(assignment, is_unsure))
        while words and ((given := _ASSIGNMENT.fullmatch(words[0])) or words[0] in _PREFIXES):
            if given:
                self.variables[given[1]] = self.exported[given[1]] = UNKNOWN if is_unsure else given[2]
            del words[0]
        if words[:1] == ["eval"] and may_eval:
            self.read(" ".join(words[1:]), False, is_unsure)
        elif words:
            self.commands.append(words)

    def _declare(self, node: Node, is_unsure: bool) -> None:
        for child in node.named_children:
            name = self._assign(child, is_unsure) if child.type == "variable_assignment" else _text(child)
            if node.children[0].type == "export":
                self._export(name)

    def _export(self, name: str) -> None:
        if name in self.variables:
            self.exported[name] = self.variables[name]

    def _assign(self, node: Node, is_unsure: bool) -> str:
        name, value = _text(node.child_by_field_name("name")), node.child_by_field_name("value")
        adds = any(child.type == "+=" for child in node.children)
        if value and value.type == "array":
            items = [UNKNOWN] if is_unsure else self._words(value.named_children)
            self._arrays[name] = self._arrays.get(name, []) + items if adds else items
        else:
            text = UNKNOWN if is_unsure else "".join(text for text, _ in self._pieces(value)) if value else ""
            self.variables[name] = self.variables.get(name, "") + text if adds else text
        return name

    def _words(self, nodes: Sequence[Node]) -> list[str]:
        words: list[str | None] = []
        for node in (node for node in nodes if node.type != "comment"):
            array = _WHOLE_ARRAY.fullmatch(_text(node))
            if _text(node) in ('"$@"', '"${@}"') or (array and array[1] in self._arrays):
                items = self._arrays[array[1]] if array else self.arguments[1:]
                words += items if self._may_copy(" ".join(items)) else [UNKNOWN]
                continue
            # None is no text yet, and "" is empty quotes.
            words.append(None)
            for text, splits in self._pieces(node):
                first, *rest = [one or None for one in re.split(r"\s+", text)] if splits else [text]
                if first is not None:
                    words[-1] = (words[-1] or "") + first
                words += rest
        return [word for word in words if word is not None]

    def _pieces(self, node: Node) -> Iterator[tuple[str, bool]]:
        """A word's texts, each with whether the shell splits it at spaces."""
        if node.type == "concatenation":
            yield from (piece for child in node.children for piece in self._pieces(child))
        elif node.type == "string":
            yield from ((text, False) for text in self._quoted(node))
        elif node.type == "raw_string":
            yield _text(node)[1:-1], False
        elif node.type in (*_EXPANSIONS, *_NOT_TEXT):
            yield self._value(_text(node)), True
        else:
            yield _unescaped(_text(node), "."), False

    def _quoted(self, node: Node) -> Iterator[str]:
        source, done = node.text or b"", 1
        for child in node.named_children:
            if child.type in _EXPANSIONS:
                # The grammar counts the spaces before an expansion as part of it.
                written, end = _text(child).lstrip(), child.end_byte - node.start_byte
                yield _unescaped(source[done : end - len(written.encode())].decode(), r'[$`"\\\n]')
                yield self._value(written)
                done = end
        yield _unescaped(source[done:-1].decode(errors="replace"), r'[$`"\\\n]')

    def _value(self, written: str) -> str:
        if file := _FILE_READ.fullmatch(written):
            return f"$(<{file[1]})"
        if reference := re.fullmatch(r"\$\(([\w.-]+)\)", written):
            # The kubelet replaces it before the shell starts, if there is such a variable.
            is_variable = self.variables.get(reference[1]) == written
            return written if is_variable or (self.may_have_more and reference[1].isupper()) else UNKNOWN
        match = re.fullmatch(r"\$\{?(\w+|[@*])(?::?[-=]([^$`}]*))?\}?", written)
        if not match or not self.is_whole:
            return UNKNOWN
        name, default = match[1], match[2]
        if name in "@*":
            value = " ".join(self.arguments[1:])
        elif name.isdigit():
            value = {str(at): word for at, word in enumerate(self.arguments)}.get(name, "")
        else:
            if name not in self.variables and default is None:
                self.unset.append(name)
                self.variables |= {name: f"$({name})"} if self.may_have_more else {}
            value = self.variables.get(name, "")
        return (value or (default or "").strip("'\"")) if self._may_copy(value) else UNKNOWN

    def _may_copy(self, text: str) -> bool:
        self._copied += len(text)
        self.is_whole &= self._copied <= 4 * MOST_CHARACTERS
        return self.is_whole


def split_flags(text: str, variables: Mapping[str, str]) -> tuple[list[str], bool]:
    """The words of flags that a stack pastes into a script, and whether they are sure.

    Bare JSON is kept whole, since a shell would only break it.
    """
    name, equals, value = text.partition("=")
    if _is_json(value if equals and name.startswith("-") else text):
        return [text], True
    script = Script(dict(variables)).read(f"engine {text}")
    words = [word for command in script.commands for word in command][1:]
    return words, script.is_whole and not script.unset and not any(map(COMPUTED.search, words))


def _parts(node: Node) -> Iterator[tuple[Node, bool]]:
    """Its children, each with whether it may not run when the node does."""
    may_not_run = node.type in (*_BRANCHES, "function_definition")
    for child in node.children:
        yield child, may_not_run
        if node.type == "list":
            last = child.children[-1] if child.type == "list" else child
            may_not_run |= last.type in ("||", "test_command") or _text(last).startswith("test ")


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _unescaped(text: str, escapable: str) -> str:
    return re.sub(rf"\\({escapable})", lambda found: found[1].strip("\n"), text, flags=re.DOTALL)


def _is_json(text: str) -> bool:
    try:
        return text.startswith(("{", "[")) and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False
