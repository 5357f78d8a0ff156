"""Carrying out the plan for one node: the report first, then the labels that follow from it, then Jobs."""

import contextlib
from dataclasses import replace
from datetime import UTC, datetime
from http import HTTPStatus

from gpuvet.base.schema import Json
from gpuvet.base.text import shorten
from gpuvet.gpus.catalog import load_catalog
from gpuvet.kube import ApiError, Client
from gpuvet.kube.objects import save_for_node
from gpuvet.kube.resources import JOBS, NODES, REPORTS
from gpuvet.objects.node import Node
from gpuvet.planner.next_canary import Launch
from gpuvet.planner.node_view import NodeView
from gpuvet.planner.plan import Plan, plan
from gpuvet.planner.states import record
from gpuvet.records.causes import Cause
from gpuvet.records.report import JobRef, Report, Run, Running
from gpuvet.records.result import CanaryResult
from gpuvet_controller.jobs import canary_job
from gpuvet_controller.reconcile.events import Events
from gpuvet_controller.reconcile.labelling import condition, node_patch
from gpuvet_controller.reconcile.presets import PresetReconciler
from gpuvet_controller.reconcile.slots import Slots
from gpuvet_controller.settings import Settings
from gpuvet_controller.totals.fleet import Fleet
from gpuvet_controller.watching.cluster import Cluster
from gpuvet_controller.watching.workloads import job_from

_REJECTIONS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.FORBIDDEN,
    HTTPStatus.NOT_FOUND,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)


class NodeReconciler:
    def __init__(
        self, client: Client, cluster: Cluster, settings: Settings, fleet: Fleet, presets: PresetReconciler
    ) -> None:
        self.slots = Slots(
            settings.canary.max_concurrent, cluster.node_queue.add, settings.canary.max_concurrent_newborn
        )
        self._client, self._cluster, self._settings = client, cluster, settings
        self._fleet, self._presets = fleet, presets
        self._events = Events(client)
        self._catalog = load_catalog()

    def count_running_jobs(self) -> None:
        """Before any new canary starts, those of an earlier controller must hold their slots."""
        for jobs in self._cluster.jobs.values():
            for job in jobs.values():
                self.slots.settle(job.node, holds=True)

    def reconcile(self, name: str) -> None:
        node = self._cluster.nodes.get(name)
        if node is None:
            self._forget(name)
            return
        now = datetime.now(UTC)
        stored = self._cluster.reports.get(name)
        version = stored.resource_version if stored else None
        view = replace(self._cluster.view(node, stored), outliers=self._fleet.comparison.outliers_on(name))
        self._offer_digest(view)
        planned = plan(view, self._cluster.presets.values(), now, self._settings.policy, self._catalog)
        self._fleet.observe(view, planned.report)

        patch = node_patch(node, planned, self._settings.policy)
        if patch and _only_adds_pending(view.report, planned.report):
            # A new Preset's `pending` needs no backing. Its reports follow once the fleet has its labels.
            with contextlib.suppress(ApiError):
                self._label(node, patch, planned, now)
                self._cluster.node_queue.add_all([name])
                return
        if planned.report != (view.report or Report()):
            version = self._save(node, version, planned.report)
            self._events.announce(node, view.report, planned.report, now)
        try:
            self._label(node, patch, planned, now)
        finally:
            # A platform may refuse a Node's patch for good, and that node must not keep a slot.
            for job in planned.delete:
                self._delete(job)
            self._run_canary(node, version, planned, now)
        if planned.look_again:
            self._cluster.node_queue.add_after(name, (planned.look_again - now).total_seconds())

    def _label(self, node: Node, patch: Json | None, planned: Plan, now: datetime) -> None:
        if patch:
            self._cluster.nodes.remember(self._client.patch(NODES, node.name, patch))
        if vetted := condition(node, planned, self._settings.policy, now):
            self._cluster.nodes.remember(self._client.patch_conditions(NODES, node.name, [vetted]))

    def _forget(self, name: str) -> None:
        self._fleet.forget(name)
        self.slots.settle(name, holds=False)
        for job in self._cluster.jobs_on(name):
            self._delete(job.ref)

    def _offer_digest(self, view: NodeView) -> None:
        running = view.report and view.report.running
        for job, pods in view.jobs.items():
            for pod in pods:
                if running and job.ref == running.job and pod.image_digest:
                    self._presets.offer_digest(running.preset, running.binding, pod.image_digest)

    def _run_canary(self, node: Node, version: str | None, planned: Plan, now: datetime) -> None:
        launch = planned.launch
        takes_gpu = launch is not None and launch.replica is None
        if not takes_gpu:
            self.slots.settle(node.name, planned.holds_slot)
        if launch and (not takes_gpu or self.slots.acquire(node.name, launch.urgent)):
            self._save(node, version, self._launch(launch, node, planned.report, now))

    def _launch(self, launch: Launch, node: Node, report: Report, now: datetime) -> Report:
        """Create the Job, and return the report that records it. An unrecorded Job is never believed."""
        assignment, replica, job = launch.assignment, launch.replica, canary_job(launch, node, self._settings)
        try:
            created = self._client.create(JOBS, job)
        except ApiError as error:
            if error.status not in _REJECTIONS:
                raise
            reason = shorten(f"the API server rejected the canary Job: {error}", 600)
            result = CanaryResult(verdict="error", cause=Cause.JOB_REJECTED, reason=reason)
            run = Run(evidence=result, tested_on=assignment.binding, tested_at=now)
            entries = report.presets | {assignment.name: record(report.presets[assignment.name], run)}
            return report.model_copy(update={"presets": entries})
        self._cluster.jobs[job["metadata"]["namespace"]].remember(created)
        binding = assignment.binding
        if replica and binding.image_digest is None:
            binding = binding.model_copy(update={"image_digest": replica.image_digest})
        asked = replica.identity if replica else None
        running = Running(preset=assignment.name, binding=binding, job=job_from(created).ref, replica=asked)
        return report.model_copy(update={"running": running})

    def _save(self, node: Node, version: str | None, report: Report) -> str:
        saved = save_for_node(self._client, REPORTS, node, version, report)
        self._cluster.reports.remember(saved)
        return str(saved["metadata"]["resourceVersion"])

    def _delete(self, job: JobRef) -> None:
        self._client.delete(JOBS, job.name, job.namespace, job.uid)


def _only_adds_pending(before: Report | None, after: Report) -> bool:
    if before is None or after.presets.keys() <= before.presets.keys():
        return False
    kept = {
        name: entry
        for name, entry in after.presets.items()
        if name in before.presets or entry.state != "pending"
    }
    return after.model_copy(update={"presets": kept, "summary": before.summary}) == before
