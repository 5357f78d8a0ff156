"""Whether a pod that already serves on a node is the very thing that a Preset describes.

Only then do its answers, or its guard's verdict, say anything about that Preset. Any doubt is a no.
"""

from collections.abc import Sequence

from gpuvet.base.errors import BadInput
from gpuvet.engines.differences import differing, settings_in, settings_of
from gpuvet.engines.flags import DIALECTS, Flags
from gpuvet.models.sources import HubSource, LocalSource, PvcSource, mounted_at, parse_source
from gpuvet.objects.selectors import has_labels
from gpuvet.objects.volumes import stored_at
from gpuvet.planner.assignment import Assignment
from gpuvet.records.binding import names_commit
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.replica import Replica


def is_selected(replica: Replica, preset: ResolvedPreset) -> bool:
    """Whoever can create a pod can make it say anything, so only the Preset's own namespace counts."""
    selector = preset.spec.serving_pods.match_labels
    return bool(selector) and replica.namespace == preset.namespace and has_labels(replica.labels, selector)


def replica_to_ask(
    replicas: Sequence[Replica], assignment: Assignment, has_failed: bool
) -> tuple[Replica | None, str | None]:
    """A replica that matches or, where one is selected and does not, a sentence on why."""
    objection = None
    for replica in sorted(replicas, key=lambda replica: replica.identity):
        if replica.ready and is_selected(replica, assignment.preset):
            difference = _needs_full_canary(assignment, has_failed) or drift_of(replica, assignment)
            if difference is None:
                return replica, None
            objection = objection or f"Pod {replica.identity.partition(' ')[0]} cannot stand in: {difference}"
    return None, objection


def _needs_full_canary(assignment: Assignment, has_failed: bool) -> str | None:
    if has_failed:
        return "a whole canary failed here, and a replica is asked too little to overturn that"
    return "the pinned reference cannot be checked on a live server" if assignment.spec.reference else None


def drift_of(replica: Replica, assignment: Assignment) -> str | None:
    """How it differs from the Preset. Flags and variables may hold secrets, so no value is quoted."""
    spec, preset, pinned = assignment.spec, assignment.preset, assignment.binding.image_digest
    dialect = DIALECTS[spec.engine]
    if replica.model is None:
        return f"its command is not a plain start of {dialect.title}"
    if replica.engine != spec.engine:
        return f"it runs {DIALECTS[replica.engine].title}, not {dialect.title}"
    if pinned and replica.is_running:
        is_same_image = (replica.image_digest or "").partition("@")[2] == pinned.partition("@")[2]
    else:
        is_same_image = replica.image in (assignment.binding.image, pinned)
    if not is_same_image:
        is_same_tag = replica.image == assignment.binding.image
        return f"it runs another image, {replica.image}" + (" at another digest" if is_same_tag else "")
    # A pod does not show how many GPUs its claims hold. Its parallelism is compared below.
    is_claimed = spec.device_class_name and replica.has_claims
    if not is_claimed and replica.gpus.get(spec.resource_name) != str(spec.gpus):
        return f"it does not hold {spec.gpus} {spec.resource_name}"
    if difference := _other_weights(replica, preset):
        return difference
    # The Preset names a file of the checkpoint by where a canary mounts it.
    folder = preset.source and mounted_at(preset.source)
    args = [arg.replace(replica.model, folder) for arg in replica.args] if folder else replica.args
    names = differing(settings_of(spec), settings_in(Flags(args, replica.engine), replica.env))
    return f"it differs in {', '.join(names)}" if names else None


def _other_weights(replica: Replica, preset: ResolvedPreset) -> str | None:
    served = replica.origin or replica.model or ""
    match preset.source:
        case LocalSource(path):
            wanted = stored_at(path, preset.spec.pod.volumes, preset.spec.pod.volume_mounts) or path
        case PvcSource(claim, path):
            wanted = f"pvc://{claim}/{path}"
        case HubSource() as source:
            return _other_commit(replica, served, source, preset)
        case _:
            wanted = preset.spec.model
    return None if served.rstrip("/") == wanted.rstrip("/") else "it serves another model"


def _other_commit(replica: Replica, served: str, source: HubSource, preset: ResolvedPreset) -> str | None:
    try:
        found = parse_source(served)
    except BadInput:
        found = None
    if not isinstance(found, HubSource) or (found.repo, found.quant) != (source.repo, source.quant):
        return "it serves another model"
    revision = found.revision or Flags(replica.args, replica.engine).facts.revision or "main"
    if preset.commit and names_commit(revision, preset.commit):
        return None
    if revision != (preset.revision or "main"):
        return "it serves another revision"
    made = preset.checkpoint.committed_at if preset.checkpoint else None
    if preset.commit and not (made and made < replica.started):
        return f"it may have loaded an older commit than {preset.commit[:12]}; give it that --revision"
    return None
