"""The short names that KAITO has for repositories on the Hub."""

import functools
from pathlib import Path

from gpuvet.base.documents import read_objects


@functools.cache
def repositories() -> dict[str, str]:
    """By their short names."""
    (owners,) = read_objects(Path(__file__).parents[1] / "data" / "kaito-aliases.yaml")
    return {alias: f"{owner}/{name}" for owner, names in owners.items() for alias, name in names.items()}


def aliases_of(repo: str) -> list[str]:
    """Those of a repository, in whatever letter case it is given."""
    return [alias for alias, full in repositories().items() if full == repo.lower()]
