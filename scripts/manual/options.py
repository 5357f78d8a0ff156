"""Each command's arguments and options."""

from enum import Enum
from typing import Any

import typer

from gpuvet_cli.main import app
from scripts.manual.markdown import page, table

_INTRODUCTION = """\
This page lists the arguments and options of every `gpuvet` command, as `--help` does.
[Commands](commands.md) explains the exit codes and the output."""


def as_text() -> str:
    group: Any = typer.main.get_command(app)
    lines = []
    for name, command in group.commands.items():
        if not command.hidden:
            rows = (_row(one) for one in command.params if not getattr(one, "hidden", False))
            lines += ["", f"## gpuvet {name}", "", command.help.strip()]
            lines += table(("Argument or option", "Default", "Meaning"), rows)
    return page("Command options", _INTRODUCTION, lines)


def _row(parameter: Any) -> tuple[str, str, str]:
    if parameter.param_type_name == "argument":
        names = parameter.metavar or parameter.name.upper()
    else:
        names = f"{', '.join(parameter.opts + parameter.secondary_opts)} {parameter.metavar or ''}".strip()
    default = parameter.default.value if isinstance(parameter.default, Enum) else parameter.default
    is_shown = isinstance(default, str | int | float) and default
    return f"`{names}`", f"`{default}`" if is_shown else "", parameter.help or ""
