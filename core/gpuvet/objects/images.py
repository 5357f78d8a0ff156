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


def is_same_image(one: str, other: str) -> bool:
    """Digests decide where both have one, and otherwise the tags do."""
    (name, _, digest), (other_name, _, other_digest) = one.partition("@"), other.partition("@")
    if digest and other_digest:
        return digest == other_digest
    return repository_of(one) == repository_of(other) and _tag(name, digest) == _tag(other_name, other_digest)


def _tag(name: str, digest: str) -> str:
    return name.rpartition("/")[2].partition(":")[2] or digest or "latest"
