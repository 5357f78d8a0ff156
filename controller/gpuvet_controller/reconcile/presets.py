"""Keeping each Preset's status: the commit and digest that are resolved once, and the node counts."""

import time
from datetime import UTC, datetime

from gpuvet.base.errors import GpuvetError
from gpuvet.base.schema import Json
from gpuvet.fitting.fit import requirement
from gpuvet.hub import read_checkpoint
from gpuvet.kube import ApiError, Client
from gpuvet.kube.resources import PRESETS
from gpuvet.models.sources import HubSource
from gpuvet.records.binding import Binding
from gpuvet.records.preset_status import PresetStatus, Refusal, ResolvedPreset
from gpuvet_controller.reconcile.admission import Admission
from gpuvet_controller.reconcile.tokens import hub_token
from gpuvet_controller.settings import Settings
from gpuvet_controller.totals.fleet import Fleet
from gpuvet_controller.watching.cluster import Cluster

_HUB_RETRY_SECONDS = 300.0
_OWN_HUB = {"HF_ENDPOINT", "HF_HUB_OFFLINE", "VLLM_USE_MODELSCOPE"}


class PresetReconciler:
    def __init__(self, client: Client, cluster: Cluster, settings: Settings, fleet: Fleet) -> None:
        self._client, self._cluster, self._settings, self._fleet = client, cluster, settings, fleet
        self._admission = Admission(cluster, fleet, settings)
        self._digests: dict[str, tuple[Binding, str]] = {}
        self._next_hub_read: dict[str, float] = {}

    def offer_digest(self, name: str, binding: Binding, digest: str) -> None:
        """The first kubelet to pull the image resolves its tag, with credentials that we need not hold."""
        preset = self._cluster.presets.get(name)
        if preset and preset.image_digest is None and binding.image_digest is None:
            self._digests[name] = binding, digest
            self._cluster.preset_queue.add(name)

    def reconcile(self, name: str) -> None:
        preset = self._cluster.presets.get(name)
        if preset is None:
            self._digests.pop(name, None)
            self._next_hub_read.pop(name, None)
            self._fleet.comparison.forget(name)
            return
        changes: Json = {"problem": preset.problem or self._namespace_problem(preset)}
        if not changes["problem"]:
            changes |= self._checkpoint(preset) | self._image(preset)
            changes["recheck"] = max(preset.recheck, preset.status.recheck)
            changes["requirement"] = requirement(changes.get("checkpoint", preset.checkpoint), preset.spec)
        if self._fleet.is_complete:
            self._fleet.comparison.compare(preset)
            changes["nodes"] = self._fleet.counts(name)
            changes["refusal"] = self._refusal(preset)
        status = preset.status.model_copy(update=changes)
        if status != preset.status:
            self._save(preset, status)

    def _refusal(self, preset: ResolvedPreset) -> Refusal | None:
        if not self._settings.admission.enabled:
            return None
        self._cluster.preset_queue.add_after(preset.name, self._admission.renew_after.total_seconds())
        return self._admission.refusal(preset, datetime.now(UTC))

    def _namespace_problem(self, preset: ResolvedPreset) -> str | None:
        namespace, allowed = preset.namespace, self._settings.namespaces
        if namespace in allowed:
            return None
        return (
            f"canaries may run in {', '.join(allowed)}, and not in {namespace}. "
            "Add it to the chart's canary.namespaces, or change spec.namespace."
        )

    def _checkpoint(self, preset: ResolvedPreset) -> Json:
        same_source = preset.status.source == preset.source_hash
        unread: Json = {"source": preset.source_hash, "commit": None, "checkpoint": None}
        if not isinstance(preset.source, HubSource):
            return unread | {"unreadable": "the checkpoint is visible only to the canary's pod"}
        env = (*self._settings.canary.env, *preset.spec.env)
        if any(variable.name in _OWN_HUB for variable in preset.spec.env):
            return unread | {"unreadable": "the Preset's environment points to a Hub or a cache of its own"}
        wait = self._next_hub_read.get(preset.name, 0) - time.monotonic()
        if same_source and preset.status.recheck >= preset.recheck and (preset.checkpoint or wait > 0):
            if not preset.checkpoint:
                self._cluster.preset_queue.add_after(preset.name, wait)
            return {}
        try:
            token = hub_token(self._client, env, preset.namespace)
            checkpoint = read_checkpoint(preset.spec, token, disk=False)
        except ApiError:
            raise
        except GpuvetError as error:
            self._next_hub_read[preset.name] = time.monotonic() + _HUB_RETRY_SECONDS
            self._cluster.preset_queue.add_after(preset.name, _HUB_RETRY_SECONDS)
            # An outage during a recheck is no reason to lose the commit that was pinned.
            return {} if preset.checkpoint else unread | {"unreadable": str(error)}
        return unread | {"commit": checkpoint.commit, "checkpoint": checkpoint, "unreadable": None}

    def _image(self, preset: ResolvedPreset) -> Json:
        status, requested = preset.status, preset.spec.image
        image = requested or self._settings.canary.image
        # A default that no node has pulled yet may be a typo that the chart has since corrected.
        unpulled_default = status.image_digest is None and status.image != image
        if status.requested_image != requested or status.recheck < preset.recheck or unpulled_default:
            self._digests.pop(preset.name, None)
            return {
                "requested_image": requested,
                "image": image,
                "image_digest": image if "@" in image else None,
            }
        binding, digest = self._digests.get(preset.name, (Binding(), None))
        if (
            status.image_digest is None
            and binding.image == status.image
            and binding.recheck >= status.recheck
        ):
            return {"image_digest": digest}
        return {}

    def _save(self, preset: ResolvedPreset, status: PresetStatus) -> None:
        metadata = {"name": preset.name, "resourceVersion": preset.resource_version}
        saved = self._client.replace(PRESETS, {"metadata": metadata, "status": status.to_json()}, "status")
        self._cluster.presets.remember(saved)
