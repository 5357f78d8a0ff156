"""Lists every module, public name and parameter of the shipped packages, one to a line.

At a release, `python -m scripts.released` writes the list that tests/compatibility holds later ones to.
In a signature, `name=` has a default, and `/` and `*` mean what they do in Python.
"""

import ast
import importlib
import inspect
import pkgutil
from collections.abc import Iterator
from types import ModuleType

from pydantic import BaseModel

PACKAGES = ("gpuvet", "gpuvet_agent", "gpuvet_canary", "gpuvet_cli", "gpuvet_controller")


def parameters(thing: object) -> list[str] | None:
    """None for what is not called, or takes its parameters from Python itself."""
    if inspect.isclass(thing) and issubclass(thing, BaseModel):
        return ["*", *(name + ("" if f.is_required() else "=") for name, f in thing.model_fields.items())]
    if inspect.isclass(thing):
        is_ours = any("__init__" in vars(c) and c.__module__.startswith("gpuvet") for c in thing.__mro__)
        if not is_ours and not hasattr(thing, "_fields"):
            return None
    elif not (callable(thing) and inspect.isroutine(inspect.unwrap(thing))):
        return None
    bare = [
        p.replace(annotation=p.empty, default=p.empty if p.default is p.empty else ...)
        for p in inspect.signature(thing).parameters.values()
    ]
    return str(inspect.Signature(bare))[1:-1].replace("Ellipsis", "").replace(",", "").split()


def _defined_in(body: list[ast.stmt]) -> Iterator[str]:
    for statement in body:
        match statement:
            case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
                yield name
            case ast.AnnAssign(target=ast.Name(id=name)):
                yield name
            case ast.Assign(targets=[ast.Tuple(elts=names)]):
                yield from (name.id for name in names if isinstance(name, ast.Name))
            case ast.ClassDef(name=name):
                yield name
                # A field is one of the class's parameters.
                members = [member for member in statement.body if not isinstance(member, ast.AnnAssign)]
                yield from (f"{name}.{member}" for member in _defined_in(members))


def _lines_of(module: ModuleType) -> Iterator[str]:
    yield module.__name__
    names = [*_defined_in(ast.parse(inspect.getsource(module)).body), *getattr(module, "__all__", ())]
    for name in dict.fromkeys(names):
        if name.startswith("_") or "._" in name or name.endswith(".model_config"):
            continue
        taken = parameters(pkgutil.resolve_name(f"{module.__name__}:{name}"))
        yield f"{module.__name__}:{name}" + ("" if taken is None else f"({' '.join(taken)})")


def _is_private(module: str) -> bool:
    """Only the Python that has torch can import what is in `layerwise`."""
    return "._" in module or ".layerwise." in module


def main() -> None:
    for package in map(importlib.import_module, PACKAGES):
        inner = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for name in [package.__name__, *(module.name for module in inner if not _is_private(module.name))]:
            print(*_lines_of(importlib.import_module(name)), sep="\n")


if __name__ == "__main__":
    main()
