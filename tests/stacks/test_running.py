import pytest

from gpuvet.kube.replicas import server_in
from tests.stacks.samples import ONE_GPU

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
