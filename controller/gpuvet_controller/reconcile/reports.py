"""Writing CanaryReports, and remembering what could not be written."""

import time
from dataclasses import dataclass
from http import HTTPStatus

from gpuvet.kube import ApiError, Client, Mirror
from gpuvet.kube.objects import StoredObject, save_for_node
from gpuvet.kube.resources import REPORTS
from gpuvet.objects.node import Node
from gpuvet.records.report import Report

_PATIENCE_SECONDS = 10.0


@dataclass(frozen=True)
class _Unwritten:
    over: tuple[str, str | None]
    """The node's uid, and the version of the report that this was to replace."""
    report: Report
    error: str
    since: float


class Reports:
    def __init__(self, client: Client, mirror: Mirror[StoredObject[Report]]) -> None:
        self._client, self._mirror = client, mirror
        self._unwritten: dict[str, _Unwritten] = {}
        self._last_written = 0.0

    def unwritten(self, node: Node, version: str | None) -> Report | None:
        """Planning goes on from it, so that no lost GPU, grace period or started Job is forgotten."""
        failed = self._unwritten.get(node.name)
        return failed.report if failed and failed.over == (node.uid, version) else None

    def save(self, node: Node, version: str | None, report: Report, *, is_news: bool = True) -> str:
        """Returns the new version. Where the report `is_news`, the node is planned again from it."""
        try:
            saved = save_for_node(self._client, REPORTS, node, version, report)
        except ApiError as error:
            earlier = self._unwritten.get(node.name)
            problem = "" if error.status == HTTPStatus.CONFLICT else str(error)
            since = earlier.since if earlier else time.monotonic()
            self._unwritten[node.name] = _Unwritten((node.uid, version), report, problem, since)
            raise
        self.forget(node.name)
        self._last_written = time.monotonic()
        self._mirror.remember(saved, is_news=is_news)
        return str(saved["metadata"]["resourceVersion"])

    def forget(self, node: str) -> None:
        self._unwritten.pop(node, None)

    @property
    def trouble(self) -> str | None:
        if failing := self._failing():
            name = min(failing)
            others = f" and {len(failing) - 1:,} more" if len(failing) > 1 else ""
            return f"it cannot write the CanaryReport of {name}{others}: {failing[name].error}"
        return None

    @property
    def are_unwritable(self) -> bool:
        """Whether writes fail, and none has succeeded for as long as they have."""
        return any(self._last_written < failed.since for failed in self._failing().values())

    def _failing(self) -> dict[str, _Unwritten]:
        long_ago = time.monotonic() - _PATIENCE_SECONDS
        return {
            name: one for name, one in self._unwritten.copy().items() if one.error and one.since < long_ago
        }
