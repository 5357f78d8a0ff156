"""References to container images."""

_DEFAULT_REGISTRIES = ("index.docker.io/", "docker.io/")


def repository_of(reference: str) -> str:
    """Without its tag or digest, and in the short form that a runtime expands."""
    name = reference.partition("@")[0]
    repository, colon, tag = name.rpartition(":")
    name = repository if colon and "/" not in tag else name
    for registry in _DEFAULT_REGISTRIES:
        name = name.removeprefix(registry)
    return name.removeprefix("library/")


def pinnable(asked: str, pulled: str | None) -> str | None:
    """A runtime may name another repository, as `import-DATE` after `kind load`, that no node could pull."""
    return pulled if pulled and repository_of(pulled) == repository_of(asked) else None
