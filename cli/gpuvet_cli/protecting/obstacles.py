"""Where a guard would break a workload, or could not gate it."""

from collections.abc import Iterator

from gpuvet.containers.served import Served
from gpuvet.records import guard
from gpuvet_cli.stacks import kserve, ome_runtimes
from gpuvet_cli.stacks.templates import Template

PORT_ANNOTATION = f"{guard.LABEL}-engine-port"

_PLAIN_MODES = ("RawDeployment", "Standard", "MultiNode", "PDDisaggregated", "OMENative")
_NOT_KNATIVE = "Knative allows a second container neither a port nor, by default, a readiness probe"
_PLAIN_HTTP = "a guard asks over plain HTTP"
_NO_OPENAI_ROUTES = ("sequence_classification", "token_classification", "fill_mask")


def obstacle(template: Template, engine: Served, port: int) -> str | None:
    if reason := _of_the_workload(template) or _of_the_engine(template, engine):
        return reason
    if not port:
        return f"could not tell its engine's port; give it in the pod annotation {PORT_ANNOTATION}"
    return None


def caveats(template: Template, engine: Served, port: int) -> Iterator[str]:
    """What the files do not show, and would keep a guard from passing."""
    owner = template.owner
    if (owner.group, owner.kind) == (kserve.GROUP, "InferenceService") and not _mode(template):
        yield (
            f"it names no {kserve.GROUP}/deploymentMode; the guard needs Standard (RawDeployment), "
            f"since {_NOT_KNATIVE}"
        )
    if owner.kind == "LLMInferenceService" and not engine.container["command"]:
        yield f"{_PLAIN_HTTP}, so it cannot pass if KServe is set to start its engines with TLS"
    if template.unseen:
        named = f", in the container {template.merges_into}," if template.merges_into else ""
        yield f"{template.unseen} is not in these files, so its engine{named} is taken to be on port {port}"
    if (flag := engine.flags.names.settings_file) in engine.flags:
        yield f"its {flag} file is not read, so the guard knows of no port or API key that is set there"
    if template.spec["hostNetwork"].is_true():
        yield "with hostNetwork the guard's port is the node's, so a node takes only one such pod"


def _of_the_workload(template: Template) -> str | None:
    owner, mode = template.owner, _mode(template)
    if owner.group == "batch" or owner.kind == "JobSet":
        return "a guard never exits, so the Job would never complete"
    if owner.group == "ray.io":
        return "Ray decides which of its pods answer requests"
    if owner.group == "serving.knative.dev" or mode in ("Knative", "Serverless"):
        return _NOT_KNATIVE
    if mode not in ("", *_PLAIN_MODES):
        return "its deploymentMode makes no pods that take a second container"
    if owner.group == ome_runtimes.GROUP and owner.spec["predictor"] and "engine" not in owner.spec:
        return "a guard goes in spec.engine, and this has the older spec.predictor; move it there first"
    return None


def _of_the_engine(template: Template, engine: Served) -> str | None:
    flags, probes = engine.flags, ("readinessProbe", "livenessProbe", "startupProbe")
    is_probed_with_tls = any(engine.container[p].at("httpGet.scheme").word() == "HTTPS" for p in probes)
    reach = flags.facts.reach
    if not reach.is_plain_http or is_probed_with_tls:
        return f"its engine listens with TLS, with gRPC or on a Unix socket, and {_PLAIN_HTTP}"
    if not reach.answers_alone:
        return "its engine only prefills or only decodes, so it answers no request by itself"
    # A flag of KServe's own server.
    if flags.value("--task") in _NO_OPENAI_ROUTES:
        return "its --task is not served through the OpenAI API"
    if template.owner.group == "apps" and reach.may_follow:
        return "its leader and its workers share one template, and a worker answers no request"
    return None


def _mode(template: Template) -> str:
    owner = template.owner
    if owner.group not in (kserve.GROUP, ome_runtimes.GROUP):
        return ""
    annotation = f"{owner.group}/deploymentMode"
    stated = (
        template.metadata["annotations"][annotation],
        owner.spec["deploymentMode"],
        owner.fields.at("metadata.annotations")[annotation],
        owner.fields.at("status.deploymentMode"),
    )
    return next(filter(None, (field.word() for field in stated)), "")
