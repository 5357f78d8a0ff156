"""The controller reads a container as the command line does, and finds the same drift."""

import os
import subprocess

import pytest

from gpuvet.containers.shell import Script
from gpuvet.kube.replicas import server_in
from tests.planner.test_replicas import full_node
from tests.protect.conftest import protect  # noqa: F401 (a fixture)
from tests.protect.workloads import SECRET, guards, option, pod, script, told, vllm
from tests.stacks.samples import ONE_GPU, converted, findings, preset

LAUNCH = ["python3", "-m", "sglang.launch_server"]


def running(image="lmsysorg/sglang:v1", **container):
    spec = {"containers": [{"name": "e", "image": image, "resources": ONE_GPU, **container}]}
    return server_in({"metadata": {"name": "chat-0", "namespace": "models"}, "spec": spec})


@pytest.mark.parametrize(
    "container",
    [
        {"command": LAUNCH, "args": ["--model-path", "org/m", "--tp", "2"]},
        {"args": ["sglang", "serve", "--model=org/m", "--host=0.0.0.0", "--tp", "2"]},
        {"command": ["sglang", "serve", "org/m", "--tp", "2"]},
        {"command": ["bash", "-lc", "--"], "args": [f"exec {' '.join(LAUNCH)} --model-path org/m --tp 2"]},
    ],
)
def test_an_sglang_pod_is_read_as_sglang(container):
    replica = running(**container)
    assert (replica.engine, replica.model, replica.args) == ("sglang", "org/m", ("--tp", "2"))
    assert (replica.port, replica.served_name) == (30000, "org/m")


def test_a_vllm_pod_keeps_its_own_port_and_name():
    replica = running("vllm/vllm-openai:v1", args=["org/m", "--served-model-name", "chat"])
    assert (replica.engine, replica.port, replica.served_name) == ("vllm", 8000, "chat")


def test_sglangs_router_serves_no_model():
    assert (
        running(command=["python3", "-m", "sglang_router.launch_router", "--model-path=org/m"]).model is None
    )


def as_running(body):
    state = {"name": "vllm", "state": {"running": {"startedAt": "2099-01-01T00:00:00Z"}}}
    ready = {"type": "Ready", "status": "True"}
    status = {"podIP": "127.0.0.9", "containerStatuses": [state], "conditions": [ready]}
    metadata = body["metadata"] | {"namespace": "gpuvet"}
    return server_in({"metadata": metadata, "spec": body["spec"] | {"nodeName": "n1"}, "status": status})


DECLARED = {"ports": [{"containerPort": 9000}]}
FROM_SECRET = [{"name": "P", "valueFrom": SECRET}]
OLD = "cat > /tmp/notes <<EOF\nvllm serve org/old --port 7000\nEOF\n"


@pytest.mark.parametrize(
    ("container", "port", "is_plain"),
    [
        (vllm("--config=/c.yaml", readinessProbe={"httpGet": {"port": 9000}}, **DECLARED), 9000, True),
        (vllm("--port", "$(P)", env=FROM_SECRET, **DECLARED), 9000, True),
        (script("vllm serve org/model --port $((8000+1000))"), 0, False),
        (script(f"{OLD}exec vllm serve org/model --port 9000"), 9000, True),
        (script("cat <<'EOF'\nit's old\nEOF\nvllm serve org/model"), 8000, True),
        (script("exec bash <<EOF\nvllm serve org/model --port 9000\nEOF"), 9000, True),
        (vllm(ports=[{"name": "metrics", "containerPort": 9400}]), 8000, True),
        (script("vllm serve org/model >/tmp/log --port 9000 2>&1"), 9000, True),
        (script("if x; then y; fi; P=9000; env A=1 vllm serve org/model --port=$P"), 9000, True),
        (script("for P in 1 2; do vllm serve org/model --port $P; done", **DECLARED), 9000, False),
        (script("test -f /a && P=1; vllm serve org/model --port ${P:-2}"), 0, False),
        (script('vllm serve org/model --port "$(echo $(cat /p))"'), 0, False),
        (script("vllm serve org/model --port $P", envFrom=[{"secretRef": {"name": "s"}}]), 0, True),
        (script("echo it's\nvllm serve org/model --port 9000"), 9000, False),
        (script("true && " * 3000 + "vllm serve org/model"), 8000, True),
    ],
)
def test_protect_import_and_the_controller_read_one_model_and_port(protect, container, port, is_plain):  # noqa: F811
    body = pod(container)
    replica, (conversion,) = as_running(body), converted(body)
    written = guards(protect(body).objects).values()
    assert [(option(one, "--url"), told(one)["model"]) for one in written] == (
        [(f"http://$(POD_IP):{port}", "org/model")] if port else []
    )
    assert (replica.port, replica.model) == (port, "org/model" if is_plain else None)
    assert (conversion.preset and conversion.preset["spec"]["model"]) == replica.model


def test_a_replica_whose_port_is_not_known_is_not_asked():
    replica = as_running(pod(vllm("--port=$(P)", env=FROM_SECRET)))
    world = full_node(replica, args=[], digest=None, image=replica.image)
    assert (world.plan.launch, "does not tell its port" in world.entry().reason) == (None, True)


def test_kserves_server_is_asked_at_its_own_port_and_path():
    replica = as_running(
        pod(vllm(image="kserve/huggingfaceserver", args=["--model_id=org/m", "--model_name=m"]))
    )
    assert (replica.url, replica.model, replica.served_name) == ("http://127.0.0.9:8080/openai", "org/m", "m")


@pytest.mark.parametrize(
    ("container", "differs"),
    [
        (vllm(), False),
        (vllm(image="docker.io/vllm/vllm-openai:v1"), False),
        (vllm(args=["Org/Model"]), False),
        (vllm("--revision=main", "-tp", "1"), False),
        (script("vllm serve org/model --port 9000"), False),
        (vllm(image="vllm/vllm-openai:v2"), True),
        (vllm(args=["org/other"]), True),
        (vllm("--revision=v2"), True),
        (vllm(resources={"limits": {"nvidia.com/gpu": 2}}), True),
        (script("export NCCL_P2P_DISABLE=1; vllm serve org/model"), True),
    ],
)
def test_check_and_the_controller_agree_about_drift(container, differs):
    image = vllm()["image"]
    tested = preset("org/model", image=image, servingPods={"matchLabels": {"app": "chat"}})
    found = findings(tested, pod(container), on=["p5.48xlarge"])
    assert any(one.rule == "drift" for one in found) == differs
    world = full_node(as_running(pod(container)), args=[], digest=None, image=image)
    assert (world.plan.launch is None) == differs


def test_a_models_address_reaches_no_report():
    replica = as_running(pod(vllm(args=["s3://me:sesame@bucket/m"])))
    reason = full_node(replica, args=[], digest=None, image=replica.image).entry().reason
    assert ("another model" in reason, "sesame" in reason) == (True, False)


@pytest.mark.parametrize(
    "text",
    [
        'vllm serve $A/$A-x --b=\\\nc "$B" $B \'$B\' ""',
        "A=5 B=6\nvllm serve $A $B",
        "echo a | grep a | wc -l >/dev/null\nvllm serve m 2>&1 --x",
        "true <<A <<-'B'\nvllm serve a\nA\n\tit's\n\tB\nvllm serve m <<E --x\nvllm serve e\nE",
        'true <<<"a b"; N="$(echo "(a)")"; : $((1<<2)); vllm serve m',
        "if true; then if true; then :; fi; fi; A=2; vllm serve $A",
    ],
)
def test_a_script_gives_the_engine_the_words_that_bash_gives_it(text):
    variables, engine = {"A": "1", "B": "x y"}, 'vllm() { printf "%s\\n" vllm "$@"; }\n'
    done = subprocess.run(
        ["/bin/bash", "-c", engine + text],
        env=variables | {"PATH": os.defpath},
        capture_output=True,
        text=True,
        check=True,
    )
    commands = Script(variables).read(text).commands
    assert [command for command in commands if command[0] == "vllm"] == [done.stdout.splitlines()]
