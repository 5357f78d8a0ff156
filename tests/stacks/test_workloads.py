"""Plain workloads, folders of them, and drift from a Preset."""

import json

import pytest
import yaml

from gpuvet.base.errors import BadInput
from tests.stacks.samples import ONE_GPU, TYPE, converted, findings, imported, preset, thing, verdicts

IMAGE = "vllm/vllm-openai:v0.35.0"
GATE = {"preset.gpuvet.io/chat": "eligible"}
PROXY = {"name": "proxy", "image": "envoyproxy/envoy:v1", "ports": [{"containerPort": 80}]}


def template(pod=None, **container):
    server = {"name": "server", "image": IMAGE, "args": ["org/plain", "--seed=1"], "resources": ONE_GPU}
    return {
        "metadata": {"labels": {"app": "chat"}},
        "spec": {"containers": [PROXY, server | container], **(pod or {})},
    }


def deployment(pod=None, name="chat", **container):
    return thing("apps/v1", "Deployment", name, spec={"template": template(pod, **container)})


def leader_worker_set(size):
    group = {"size": size, "workerTemplate": template()}
    return thing("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec={"leaderWorkerTemplate": group})


KINDS = {
    "spec.template.spec": [
        deployment(),
        thing("apps/v1", "StatefulSet", spec={"template": template()}),
        thing("argoproj.io/v1alpha1", "Rollout", spec={"template": template()}),
        thing("serving.knative.dev/v1", "Service", spec={"template": template()}),
    ],
    "spec": [thing("v1", "Pod", spec=template()["spec"])],
    "spec.leaderWorkerTemplate.workerTemplate.spec": [leader_worker_set(1)],
}


def write(path, *objects):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all(objects))
    return path


@pytest.mark.parametrize(("place", "workload"), [(at, one) for at, each in KINDS.items() for one in each])
def test_each_kind_is_imported_checked_and_placed(place, workload, gpuvet, hub, tmp_path):
    spec, notes = imported(workload)
    assert (spec["model"], spec["image"], spec["args"], spec["gpus"]) == ("org/plain", IMAGE, ["--seed=1"], 1)
    assert "proxy" in notes
    assert verdicts(workload, on=["g4dn.xlarge"]) == [("error", "fit")]
    block = yaml.safe_load(gpuvet("affinity", "-f", write(tmp_path / "w.yaml", workload)).out)
    for key in place.split("."):
        block = block[key]
    assert "preset.gpuvet.io/chat" in json.dumps(block["affinity"])


def test_what_serves_no_model_is_passed_over():
    web = thing("apps/v1", "Deployment", "web", spec={"template": {"spec": {"containers": [PROXY]}}})
    pod = thing("v1", "Pod", "chat-1", spec=template()["spec"])
    pod["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": "chat"}]
    assert [one.name for one in converted(web, deployment(), pod)] == ["chat"]


@pytest.mark.parametrize(
    "workload",
    [
        leader_worker_set(2),
        deployment(image="lmsysorg/sglang", args=["--model-path=org/plain", "--disaggregation-mode=decode"]),
        deployment(image="ollama/ollama", args=[]),
        deployment(args=["org/plain", '--kv-transfer-config={"kv_connector":"NixlConnector"}']),
        thing(
            "ray.io/v1",
            "RayCluster",
            spec={
                "headGroupSpec": {"template": template()},
                "workerGroupSpecs": [{"template": template(command=["ray", "start"], args=[])}],
            },
        ),
    ],
)
def test_what_a_canary_cannot_serve_is_sent_to_the_guard(workload):
    (conversion,) = converted(workload)
    assert conversion.preset is None
    assert "gpuvet protect" in conversion.draft.gaps[0][1]


@pytest.mark.parametrize(
    "request_",
    [
        {"exactly": {"deviceClassName": "gpu.nvidia.com", "count": 4}},
        {"deviceClassName": "gpu.nvidia.com", "count": 4},
    ],
)
def test_claimed_gpus_are_carried(request_):
    devices = {
        "requests": [{"name": "g", **request_}, {"name": "net", "deviceClassName": "rdma.example.com"}]
    }
    claim = thing("resource.k8s.io/v1", "ResourceClaimTemplate", "four", spec={"spec": {"devices": devices}})
    pod = {"resourceClaims": [{"name": "c", "resourceClaimTemplateName": "four"}]}
    workload = deployment(pod, resources={"claims": [{"name": "c"}]})
    spec, _ = imported(workload, claim)
    assert (spec["deviceClassName"], spec["gpus"]) == ("gpu.nvidia.com", 4)
    assert "ResourceClaimTemplate four is not in these files" in imported(workload)[1]


def test_a_share_of_a_gpu_is_no_count_of_gpus():
    shares = {"nvidia.com/gpumem": "20000", "nvidia.com/gpucores": "30"}
    spec, notes = imported(deployment(resources={"limits": {"nvidia.com/gpu": 1, **shares}}))
    assert (spec["gpus"], spec.get("resourceName"), spec["pod"]["resources"]) == (1, None, {"limits": shares})
    assert "testSharedGpus" in notes


def test_volcanos_virtual_gpus_are_counted():
    spec, _ = imported(deployment(resources={"limits": {"volcano.sh/vgpu-number": 2}}))
    assert (spec["gpus"], spec["resourceName"]) == (2, "volcano.sh/vgpu-number")


def gaps(*objects):
    return [kind for kind, _ in converted(*objects)[0].draft.gaps]


def test_another_makers_claimed_gpu_gives_no_preset():
    devices = {"requests": [{"name": "g", "deviceClassName": "gpu.amd.com"}]}
    claim = thing("resource.k8s.io/v1", "ResourceClaim", "c", spec={"devices": devices})
    assert gaps(deployment(resources={"claims": [{"name": "c"}]}), claim) == ["unsupported"]


@pytest.mark.parametrize(
    "script",
    [
        'A=(--seed 1\n  --dtype half)\nvllm serve org/plain "${A[@]}"',
        'declare -a A=(vllm serve org/plain); A+=(--seed 1 --dtype half); exec "${A[@]}"',
        'A="--seed 1"; A+=" --dtype half"; vllm serve org/plain $A',
        '[ -d /x ] || exit 1; A="--seed 1 --dtype half"; vllm serve org/plain $A',
    ],
)
def test_flags_that_a_script_collects_are_all_read(script):
    spec, _ = imported(deployment(command=["bash", "-c"], args=[script]))
    assert spec["args"] == ["--seed", "1", "--dtype", "half"]


@pytest.mark.parametrize(
    "script",
    [
        '[ -n "$X" ] && A=--enforce-eager; vllm serve org/plain $A',
        'A=(); if [ -n "$X" ]; then A+=(--enforce-eager); fi; vllm serve org/plain "${A[@]}"',
        "A=(x);" + 'A+=("${A[@]}");' * 99 + "vllm serve org/plain",
    ],
)
def test_flags_that_only_running_would_tell_give_no_preset(script):
    assert gaps(deployment(command=["bash", "-c"], args=[script])) == ["unsupported"]


@pytest.mark.parametrize(
    "change",
    [
        {"args": ["--model=${MODEL_ID}"]},
        {"args": ["<your-model>"]},
        {"args": ["org/plain", "--seed=$SEED"]},
        {"image": "vllm/vllm-openai:${TAG}"},
    ],
)
def test_a_samples_placeholder_holds_up_only_its_own_workload(change):
    sample, other = converted(deployment(**change), deployment(name="other"))
    assert ([kind for kind, _ in sample.draft.gaps], other.draft.gaps) == (["missing"], [])


def test_weights_on_a_path_are_followed_to_their_volume():
    mounts = [{"name": "m", "mountPath": "/models"}]
    own_claims = deployment(args=["/models/a"], volumeMounts=mounts)
    own_claims["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "m"}}]
    assert gaps(own_claims) == ["storage"]
    assert "no volume holds /models/a" in imported(deployment(args=["/models/a"]))[1]

    pod = {"volumes": [{"name": "m", "csi": {"driver": "gcsfuse.csi.storage.gke.io"}}]}
    bucket = deployment(pod, args=["--model=./a"], workingDir="/models", volumeMounts=mounts)
    bucket["spec"]["template"]["metadata"]["annotations"] = {"gke-gcsfuse/volumes": "true", "team": "x"}
    spec, _ = imported(bucket)
    assert (spec["model"], spec["pod"]["annotations"]) == ("/models/a", {"gke-gcsfuse/volumes": "true"})


def test_a_folder_is_read_without_what_is_no_manifest(gpuvet, tmp_path):
    app = tmp_path / "app"
    write(app / "base" / "d.yml", deployment())
    write(app / "patch.yaml", thing("apps/v1", "Deployment", spec={"replicas": 2}))
    write(app / "kustomization.yaml", {"resources": ["base"], "patches": [{"path": "patch.yaml"}]})
    write(app / "values.yaml", {"kind": "fast"})
    write(app / "chart" / "Chart.yaml", {"apiVersion": "v2", "name": "chart"})
    (app / "chart" / "d.yaml").write_text("kind: {{ .Values.kind }}\n{{- end }}")
    (app / "tokens.json").write_text("[1, 2]")
    result = gpuvet("import", app, "-o", "json")
    assert (result.code, [item["spec"]["model"] for item in json.loads(result.out)["items"]]) == (
        0,
        ["org/plain"],
    )
    assert "kubectl kustomize" in result.err
    assert "helm template" in result.err


def test_a_broken_manifest_in_a_folder_is_named(gpuvet, tmp_path):
    write(tmp_path / "app" / "d.yaml", deployment())
    (tmp_path / "app" / "broken.yaml").write_text("kind: Deployment\nspec: [")
    result = gpuvet("check", tmp_path / "app", "--gpu=l4")
    assert (result.code, "broken.yaml" in result.err) == (2, True)


def test_a_dropped_duplicate_is_named_with_both_files(gpuvet, tmp_path):
    write(tmp_path / "app" / "a.yaml", deployment())
    write(tmp_path / "app" / "b.yaml", deployment(args=["org/fp8"]))
    result = gpuvet("import", tmp_path / "app")
    assert "org/fp8" in result.out
    assert all(word in result.err for word in ("Deployment/chat", "a.yaml is dropped", "b.yaml"))


def drift(workload, **spec):
    tested = preset("org/plain", **{"image": IMAGE, "args": ["--seed=1"], **spec})
    tested["metadata"]["name"] = "chat"
    found = findings(tested, workload, on=["p5.48xlarge"])
    return [(one.severity, one.message) for one in found if one.rule == "drift"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"image": "vllm/vllm-openai:v0.36.0"}, "v0.36.0"),
        ({"args": ["org/fp8", "--seed=1"]}, "org/fp8"),
        ({"args": ["org/plain", "--seed=1", "--revision=v2"]}, "v2"),
        ({"args": ["org/plain", "--seed=1", "--kv-cache-dtype", "fp8"]}, "--kv-cache-dtype"),
        ({"args": ["org/plain"]}, "--seed"),
        ({"env": [{"name": "VLLM_ATTENTION_BACKEND", "value": "X"}]}, "VLLM_ATTENTION_BACKEND"),
        ({"resources": {"limits": {"nvidia.com/gpu": 2}}}, "2 nvidia.com/gpu"),
        ({"command": ["sglang", "serve", "--model-path"]}, "SGLang"),
    ],
)
def test_drift_is_an_error_that_names_the_difference(change, named):
    ((severity, message),) = drift(deployment({"nodeSelector": GATE}, **change))
    assert severity == "error"
    assert named in message
    assert drift(deployment(**change)) == []


@pytest.mark.parametrize(
    "change",
    [
        {"image": f"docker.io/{IMAGE}@sha256:{'a' * 64}"},
        {
            "args": [
                "--model",
                "org/plain",
                "--seed",
                "1",
                "--port=80",
                "--api-key=k",
                "--served-model-name=m",
            ]
        },
        {"args": ["org/plain", "--seed=1", "-tp", "1", "--dtype=auto", "--uvicorn-log-level=info"]},
        {"args": ["org/plain", "--seed=$(S)"], "env": [{"name": "S", "value": "1"}]},
        {"args": ["org/plain", "--seed=1", "--gpu-memory-utilization=0.8"]},
        {"command": ["sh", "-c"], "args": ["exec vllm serve org/plain --seed 1"]},
    ],
)
def test_another_spelling_is_no_drift(change):
    assert drift(deployment({"nodeSelector": GATE}, **change)) == []


def test_a_workload_may_follow_an_override():
    workload = deployment({"nodeSelector": GATE}, args=["org/plain", "--seed=1", "--max-model-len=8K"])
    assert drift(workload, overrides=[{"class": "h100", "args": ["--max_model_len", "8192"]}]) == []


@pytest.mark.parametrize(
    ("instance_type", "flags", "differs"),
    [
        ("p5.48xlarge", ["--dtype=half"], False),
        ("p5.48xlarge", [], True),
        ("g6.xlarge", ["--dtype=half"], True),
        ("g6.xlarge", [], False),
    ],
)
def test_a_workload_that_names_its_gpu_must_follow_that_gpus_override(instance_type, flags, differs):
    workload = deployment(
        {"nodeSelector": GATE | {TYPE: instance_type}}, args=["org/plain", "--seed=1", *flags]
    )
    assert bool(drift(workload, overrides=[{"class": "h100", "args": ["--dtype=half"]}])) == differs


def test_what_gets_no_preset_is_compared_or_said_not_to_be():
    ((severity, message),) = drift(deployment({"nodeSelector": GATE}, args=["s3://b/m", "--seed=2"]))
    assert (severity, "--seed" in message) == ("error", True)
    script = {"command": ["sh", "-c"], "args": ["pip install x; vllm serve org/plain"]}
    ((severity, message),) = drift(deployment({"nodeSelector": GATE}, **script))
    assert (severity, "not compared" in message) == ("warning", True)


def test_serving_pods_and_not_in_select_a_preset_too():
    avoids = {"key": "preset.gpuvet.io/chat", "operator": "NotIn", "values": ["refused", "failed"]}
    required = {
        "requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [avoids]}]
        }
    }
    assert drift(deployment({"affinity": {"nodeAffinity": required}}, image="vllm/vllm-openai:v1"))
    assert drift(deployment(image="vllm/vllm-openai:v1"), servingPods={"matchLabels": {"app": "chat"}})


@pytest.mark.parametrize(
    ("model", "declared"),
    [("org/large", {"requirements": {"weightsGiB": 8}}), ("org/fp8", {"fallback": "test"})],
)
def test_what_a_preset_declares_holds_for_its_workload(model, declared):
    tested = preset(model, image=IMAGE, **declared)
    assert verdicts(tested, deployment({"nodeSelector": GATE}, args=[model]), on=["g5.xlarge"]) == []
    assert verdicts(tested, deployment(args=[model]), on=["g5.xlarge"]) == [("error", "fit")]


def test_the_block_is_for_the_workload_beside_the_preset(gpuvet, hub, tmp_path):
    tested = preset()
    del tested["metadata"]["namespace"]
    file = write(tmp_path / "app" / "both.yaml", tested, deployment())
    for path in (file, file.parent):
        assert "affinity" in yaml.safe_load(gpuvet("affinity", "-f", path).out)["spec"]["template"]["spec"]


def test_a_kind_in_full_width_letters_is_not_passed_over():
    kind = "".join(chr(ord(letter) + 0xFEE0) for letter in "Preset")
    with pytest.raises(BadInput, match="did you mean Preset"):
        findings(preset() | {"kind": kind}, deployment())


def test_a_chat_template_holds_no_placeholder():
    args = ["org/plain", "--chat-template", "{{ role }}:<s>"]
    assert imported(deployment(args=args))[0]["args"] == args[1:]


def test_a_workload_that_names_no_hardware_goes_by_its_presets():
    tested = preset("org/plain", image=IMAGE, args=["--seed=1"], nodeSelector={TYPE: "g6.xlarge"})
    tested["metadata"]["name"] = "chat"
    assert verdicts(tested, deployment({"nodeSelector": GATE})) == []
