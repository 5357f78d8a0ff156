"""What the generated pages have in common."""

from collections.abc import Iterable, Sequence

WRITTEN = "`make manifests` writes this page from the code."


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in cells) + " |"

    return ["", line(heading), "|" + "---|" * len(heading), *map(line, rows)]


def page(title: str, introduction: str, body: Iterable[str]) -> str:
    return "\n".join([f"# {title}", "", introduction, "", WRITTEN, *body]) + "\n"
