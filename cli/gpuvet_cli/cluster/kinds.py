"""Finding any kind of object by a name that kubectl accepts for it, from the API server's own list."""

import contextlib
from collections.abc import Iterator
from functools import cache

from gpuvet.base.errors import BadInput
from gpuvet.base.schema import Json
from gpuvet.kube.client import ApiError, Client, Resource


class Kinds:
    """Those that live in a namespace. A group is read only when it is needed, the built-in ones first."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._listed = cache(self._list)

    def named(self, word: str) -> Resource:
        """`deploy`, `Deployment`, `deployments.apps` and `deployments.v1.apps` all name one kind."""
        name, _, suffix = word.lower().partition(".")
        for api_version in self._api_versions():
            group, _, version = api_version.rpartition("/")
            if suffix not in ("", group, f"{version}.{group}".rstrip(".")):
                continue
            # A broken extension, such as a metrics server that is down, hides only its own kinds.
            with contextlib.suppress(ApiError):
                for entry in self._listed(api_version):
                    if name in (entry["name"], entry["kind"].lower(), *entry.get("shortNames", ())):
                        return Resource(api_version, entry["name"], entry["kind"])
        raise BadInput(
            f"this cluster has no kind of workload called {word}",
            fix="`kubectl api-resources --namespaced` lists them",
        )

    def of(self, reference: Json) -> Resource | None:
        """The kind of an owner reference."""
        api_version, kind = reference["apiVersion"], reference["kind"]
        plurals = (entry["name"] for entry in self._listed(api_version) if entry["kind"] == kind)
        return next((Resource(api_version, plural, kind) for plural in plurals), None)

    def _api_versions(self) -> Iterator[str]:
        yield "v1"
        for group in self._client.discover()["groups"]:
            versions = (group["preferredVersion"], *group["versions"])
            yield from dict.fromkeys(version["groupVersion"] for version in versions)

    def _list(self, api_version: str) -> list[Json]:
        entries = self._client.discover(api_version)["resources"]
        return [entry for entry in entries if entry["namespaced"] and "/" not in entry["name"]]
