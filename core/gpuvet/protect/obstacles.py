"""Where a guard would break a workload, or could not gate it."""

from gpuvet.records import guard
from gpuvet.stacks import kserve, ome_runtimes
from gpuvet.stacks.serving import Serving
from gpuvet.stacks.templates import Template

PORT_ANNOTATION = f"{guard.LABEL}-engine-port"

_PLAIN_MODES = ("RawDeployment", "Standard", "MultiNode")
_NOT_KNATIVE = "Knative allows a second container neither a port nor, by default, a readiness probe"


def obstacle(template: Template, engine: Serving, port: int) -> str | None:
    owner = template.owner
    if owner.group == "batch" or owner.kind == "JobSet":
        return "a guard never exits, so the Job would never complete"
    if owner.group == "serving.knative.dev":
        return _NOT_KNATIVE
    if _mode(template) not in ("", *_PLAIN_MODES):
        return f"its deploymentMode does not make a plain Deployment, and {_NOT_KNATIVE}"
    if "--ssl-certfile" in engine.flags or "--uds" in engine.flags:
        return "its engine listens with TLS or on a Unix socket, and a guard asks over plain HTTP"
    if not port:
        return f"could not tell its engine's port; give it in the pod annotation {PORT_ANNOTATION}"
    return None


def caveat(template: Template) -> str | None:
    owner = template.owner
    if (owner.group, owner.kind) == (kserve.GROUP, "InferenceService") and not _mode(template):
        return (
            f"it names no {kserve.GROUP}/deploymentMode; the guard needs Standard (RawDeployment), "
            f"since {_NOT_KNATIVE}"
        )
    if owner.group == ome_runtimes.GROUP and not template.engine:
        return "its runtime is not in these files, so its engine is taken to be on port 8080 with no API key"
    return None


def _mode(template: Template) -> str:
    owner = template.owner
    return owner.fields.at("metadata.annotations")[f"{owner.group}/deploymentMode"].word()
