"""Giant Swarm's ServingPresets: recipes from which its platform writes a KServe service."""

from collections.abc import Iterator

from gpuvet.base.documents import parse_objects
from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json
from gpuvet.objects import labels as keys
from gpuvet_cli.drafting import pods
from gpuvet_cli.drafting.draft import Draft
from gpuvet_cli.files.go_templates import filled
from gpuvet_cli.files.manifests import CORE, Manifest, Manifests, merged
from gpuvet_cli.stacks import kserve

GROUP = "agent-platform.giantswarm.io"

_PUBLISHED_AS = "preset.yaml"


def drafts(files: Manifests) -> Iterator[Draft]:
    published = Manifests(
        (holder.fields.source, item)
        for holder in files.of(CORE, "ConfigMap")
        if GROUP in (text := holder.fields["data"][_PUBLISHED_AS].text())
        for item in parse_objects(text, f"{holder.fields.source}: {_PUBLISHED_AS}")
    )
    for manifest in (*files.of(GROUP, "ServingPreset"), *published.of(GROUP, "ServingPreset")):
        yield _draft(manifest, files)


def _draft(manifest: Manifest, files: Manifests) -> Draft:
    draft, spec = Draft(manifest), manifest.spec
    hub_id, uri = spec.at("model.id").word(), spec.at("model.storageUri").word()
    if not hub_id and not uri:
        raise spec["model"].wrong("should have an id or a storageUri")
    if (format_name := spec.at("model.format").word()).lower() not in ("", "vllm"):
        draft.block_engine(f"its format is {format_name[:40]}")
    if "workerSpec" in spec["predictor"]:
        draft.block_multi_node("spec.predictor.workerSpec")
    pod = merged(merged(_pod(draft, spec), spec["predictor"]), spec["template"])
    if runtime := files.find(kserve.GROUP, ["ClusterServingRuntime"], spec["runtime"].word(), ""):
        container = kserve.runtime_container(runtime, pods.main_container(pod, "main"))
        pod = merged(runtime.spec, pod)
        pod = Fields(pod.json() | {"containers": [container.json()]}, pod.source)
    kserve.read_llm_template(draft, filled(pod, kserve.identity_of(manifest)), uri or hub_id, files)
    if hub_id and hub_id != draft.spec.get("model"):
        draft.aliases.append(hub_id)
        draft.hub_id = hub_id
    stated = spec["requirements"]
    sizes = {key: stated[key].plain() for key in ("weightsGiB", "overheadGiB") if key in stated}
    capability = spec.at("requirements.minComputeCapability").word()
    draft.spec["requirements"] = sizes | ({"minComputeCapability": capability} if capability else {})
    return draft


def _pod(draft: Draft, spec: Fields) -> Fields:
    resources, template = spec["resources"], spec["chatTemplate"]
    gpus = {keys.WHOLE_GPU: resources["gpus"].count() if "gpus" in resources else 1}
    container: Json = {
        "name": "main",
        "args": spec["args"].texts(),
        "env": [variable.json() for variable in spec["env"].each()],
        "resources": {"requests": resources["requests"].json(), "limits": resources["limits"].json() | gpus},
    }
    pod: Json = spec["scheduling"].json() | {"containers": [container]}
    if holder := template["configMap"].word() or template["existingConfigMap"].word():
        folder = template["mountPath"].word() or "/mnt/chat-template"
        pod["volumes"] = [{"name": "chat-template", "configMap": {"name": holder}}]
        container["volumeMounts"] = [{"name": "chat-template", "mountPath": folder, "readOnly": True}]
        flag = (
            f"{draft.dialect.names.chat_template}={folder}/{template['key'].word() or 'chat-template.jinja'}"
        )
        container["args"] += [] if flag in container["args"] else [flag]
    elif template:
        draft.block(
            "missing", "its chatTemplate is mounted only once published; import the ConfigMap instead"
        )
    return Fields(pod, spec.source, spec.path)
