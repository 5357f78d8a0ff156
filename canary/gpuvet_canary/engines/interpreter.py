"""Finding the Python that a program runs on, since that one has the engine's torch and plugins."""

import shutil
from collections.abc import Mapping
from pathlib import Path


def python_of(command: str, env: Mapping[str, str]) -> str | None:
    """None where `command` is missing, or is a script that names no Python."""
    program = shutil.which(command, path=env.get("PATH"))
    if program is None or Path(program).name.startswith("python"):
        return program
    try:
        with Path(program).open("rb") as script:
            # Where a path is too long for `#!`, pip puts it on the second line.
            start = (script.readline(1024) + script.readline(1024)).decode(errors="replace")
    except OSError:
        return None
    words = [word.strip("'\"") for word in start[2:].split()] if start.startswith("#!") else []
    pythons = (shutil.which(w, path=env.get("PATH")) for w in words if Path(w).name.startswith("python"))
    return next(filter(None, pythons), None)
