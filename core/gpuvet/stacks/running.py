"""What a running pod's container serves, read as `gpuvet import` reads a manifest."""

from dataclasses import dataclass

from gpuvet.base.errors import BadInput
from gpuvet.base.schema import Json
from gpuvet.objects.preset import EnvVar
from gpuvet.stacks import pods
from gpuvet.stacks.draft import Draft
from gpuvet.stacks.manifests import Manifests


@dataclass(frozen=True)
class Server:
    model: str | None = None
    """None where the container does not plainly start an engine that a canary runs."""
    served_name: str = ""
    port: str = "8000"
    args: tuple[str, ...] = ()
    env: tuple[EnvVar, ...] = ()
    engine: str = "vllm"


def read_running(pod: Json, container_name: str) -> Server:
    try:
        files = Manifests([("pod", {**pod, "apiVersion": "v1", "kind": "Pod"})])
        draft = Draft(next(iter(files)))
        container = pods.main_container(draft.origin.spec, container_name)
        model = pods.read_container(
            draft, container, pods.read_pod(draft, draft.origin.spec, container, files)
        )
        env = tuple(EnvVar.model_validate(variable) for variable in draft.env.values())
    except (BadInput, ValueError):
        return Server()
    if draft.gaps or not model:
        return Server()
    name, port = draft.flags.facts.served_name or model, draft.port or str(draft.dialect.port)
    return Server(model, name, port, tuple(draft.args), env, draft.engine)
