"""Laying text out for a terminal. All text is escaped on its way in, so only our own colours reach it."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence

import typer

from gpuvet.base.text import printable
from gpuvet_cli.fleet.advice import Advice
from gpuvet_cli.invocation import Invocation

_NARROWEST, _WIDEST_PROSE = 40, 120
_GAP = "  "
_FLAG_OR_WORD = re.compile(r"(?:-\S+ )?(?:'[^']*'|\S)+")
_COLOURS = {
    **dict.fromkeys(("eligible", "verified", "pass", "qualifies"), "green"),
    **dict.fromkeys(("failed", "fail", "failing", "mismatch", "invalid", "suspect"), "red"),
    **dict.fromkeys(("error", "unknown", "allowed", "stale", "outlier", "drift", "note", "revert"), "yellow"),
    **dict.fromkeys(("refused", "unsuited", "unselected", "unlabelled"), "magenta"),
    **dict.fromkeys(("pending", "held"), "cyan"),
    # The short forms in a wide matrix.
    **{"ok": "green", "F": "red", "R": "magenta", "P": "cyan"} | dict.fromkeys("EASO", "yellow"),
}


class Page:
    def __init__(
        self, invocation: Invocation, width: int, *, coloured: bool, clean: Callable[[str], str] = str
    ) -> None:
        """`clean` gets each paragraph whole, before it is wrapped."""
        self._clean = clean
        self.width = max(width, _NARROWEST)
        self._invocation, self._coloured = invocation, coloured
        self._lines: list[str] = []

    @classmethod
    def for_terminal(cls, invocation: Invocation) -> "Page":
        coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return cls(invocation, shutil.get_terminal_size().columns, coloured=coloured)

    def __str__(self) -> str:
        return "\n".join(self._lines)

    def gap(self) -> None:
        if self._lines and self._lines[-1]:
            self._lines.append("")

    def heading(self, text: str) -> None:
        self.gap()
        self._lines += [
            typer.style(line, bold=True) if self._coloured else line for line in self._wrap(text, 0)
        ]

    def text(self, text: str, indent: int = 0, label: str = "") -> None:
        """A paragraph at `indent`, with `label` in the margin before it."""
        first, *rest = self._wrap(text, indent) or [""]
        margin = self._paint(printable(label)) + " " * (indent - len(printable(label)))
        self._lines += [(margin + first).rstrip(), *(" " * indent + line for line in rest)]

    def command(self, command: str, indent: int = 0, label: str = "") -> None:
        """Broken only where a shell would join it again."""
        first, *words = _FLAG_OR_WORD.findall(printable(self._invocation.spell(command)))
        lines = [label.ljust(indent) + first]
        for word in words:
            if len(lines[-1]) + len(word) + len("  \\") > self.width:
                lines[-1] += " \\"
                lines.append(" " * (indent + 1))
            lines[-1] += f" {word}"
        self._lines += lines

    def steps(self, steps: Iterable[Advice], indent: int, label: str) -> None:
        for step in steps:
            self.text(step.text, indent, label)
            if step.command:
                self.command(step.command, indent + len(_GAP))
            label = ""

    def fits(self, rows: Sequence[Sequence[str]]) -> bool:
        return sum(_widths(rows)) + len(_GAP) * (len(rows[0]) - 1) <= self.width

    def table(self, rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> None:
        """A name too long for the first column gets a line of its own: cut short, it could not be pasted."""
        rows = [[printable(cell) for cell in row] for row in rows]
        widths = _widths(rows)
        room = max(self.width - sum(widths[1:]) - len(_GAP) * (len(widths) - 1), len(rows[0][0]))
        widths[0] = min(widths[0], room)
        for name, *others in rows:
            if len(name) > widths[0]:
                self._lines.append(name)
                name = ""
            cells = [name.ljust(widths[0])]
            for column, cell in enumerate(others, 1):
                padding = " " * (widths[column] - len(cell))
                cells.append(padding + self._paint(cell) if column in right else self._paint(cell) + padding)
            self._lines.append(_GAP.join(cells).rstrip())

    def _wrap(self, text: str, indent: int) -> list[str]:
        width = max(min(self.width, _WIDEST_PROSE) - indent, _NARROWEST // 2)
        return textwrap.wrap(printable(self._clean(text)), width, break_on_hyphens=False)

    def _paint(self, text: str) -> str:
        if not self._coloured:
            return text
        words = ((word, _COLOURS.get(word.rstrip(","))) for word in text.split(" "))
        return " ".join(typer.style(word, fg=colour) if colour else word for word, colour in words)


def _widths(rows: Sequence[Sequence[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]
