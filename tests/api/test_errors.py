"""A caller can show what is wrong without our advice, or our advice on its own."""

import ast
import re

from lab.tools import ROOT

ADVICE = re.compile(r"[.;] (ask|check|correct|give|install|make|name|set|try|use|write)\b", re.IGNORECASE)


def test_no_error_of_the_library_or_the_command_has_advice_in_its_problem():
    glued = [
        f"{path.relative_to(ROOT)}:{call.lineno}"
        for folder in ("core", "agent", "cli", "controller")
        for path in (ROOT / folder).rglob("*.py")
        for call in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in ("BadInput", "CouldNotTell")
        if any(ADVICE.search(ast.unparse(argument)) for argument in call.args)
    ]
    assert glued == []
