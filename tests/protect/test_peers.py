"""The Services that `protect` reads, and the one that it adds."""

import json
import re

import pytest
import yaml

from tests.protect.test_workloads import WEB, group
from tests.protect.workloads import deployment, guards, option, pod, template, the_guard, vllm, workload
from tests.stacks.samples import ONE_GPU, llm

PEERS = "gpuvet.io/guard-peers"


def service(*ports, selects="chat", **spec):
    return workload("v1", "Service", selector={"app": selects}, ports=list(ports), **spec)


def test_a_headless_service_follows_its_workload_and_names_the_guards_peers(protect, gpuvet, tmp_path):
    given = deployment() | {"metadata": {"name": "chat", "namespace": "models", "labels": {"app": "chat"}}}
    done = protect(given, service())
    _, added, _ = printed = list(yaml.safe_load_all(done.out))
    name = option(the_guard(done), "--peers")
    assert added["metadata"] == {"name": name, "namespace": "models"}
    assert added["spec"] == {
        "clusterIP": "None",
        "selector": {"gpuvet.io/peers": name},
        "ports": [{"name": "tcp-gpuvet-guard", "port": 8091}],
    }
    (tmp_path / "f").write_text(yaml.safe_dump_all([given, service()]))
    assert json.loads(gpuvet("protect", tmp_path / "f", "-o", "json").out)["items"] == printed


def test_each_template_has_a_valid_name_of_its_own(protect):
    names = ["chat", "7b.v1", "7b-v1", "x" * 99 + "a", "x" * 99 + "b"]
    roles = workload("example.com/v1", "Fleet", roles=[{"pod": template()}, {"pod": template()}])
    done = protect(*(deployment(name=name) for name in names), deployment(kind="StatefulSet"), roles)
    hosts = [option(guard, "--peers") for guard in guards(done.objects).values()]
    assert hosts == [one["metadata"]["name"] for one in done.peers]
    assert len(set(hosts)) == 8
    assert all(re.fullmatch("[a-z][a-z0-9-]{0,61}[a-z0-9]", host) for host in hosts)


def test_a_workload_that_is_given_twice_has_one(protect):
    assert len(protect(deployment(), deployment()).peers) == 1


def test_it_selects_no_worker(protect):
    done = protect(group(size=2, workerTemplate=template()))
    (selector,) = (one["spec"]["selector"].items() for one in done.peers)
    templates = done.objects[0]["spec"]["leaderWorkerTemplate"]
    assert selector <= templates["leaderTemplate"]["metadata"]["labels"].items()
    assert not selector <= templates["workerTemplate"]["metadata"]["labels"].items()


def test_it_follows_the_guard_to_another_port(protect):
    done = protect(deployment())
    done.objects[0]["spec"]["template"]["spec"]["containers"].append(WEB)
    (moved,) = protect(*done.objects, *done.peers).peers
    assert moved["spec"]["ports"][0]["port"] == 8092


def test_the_users_own_is_named_by_an_annotation(protect):
    done = protect(deployment(annotations={PEERS: "mine"}))
    assert (option(the_guard(done), "--peers"), done.peers) == ("mine", [])
    assert protect(deployment(annotations={PEERS: "$(POD_IP)"})).code == 2


@pytest.mark.parametrize(
    "given",
    [
        deployment(hostNetwork=True),
        deployment(dnsPolicy="Default"),
        deployment() | {"metadata": {"generateName": "chat-"}},
        llm(worker={}),
    ],
)
def test_where_none_would_work_each_replica_is_said_to_count_as_the_only_one(protect, given):
    done = protect(given)
    assert (option(the_guard(done), "--peers"), done.peers) == (None, [])
    assert "counts as the only one" in done.err


TWO_PORTS = [{"name": "admin", "containerPort": 9400}, {"name": "inference", "containerPort": 7000}]


@pytest.mark.parametrize(
    ("given", "its_service", "port"),
    [
        (deployment(), service({"port": 80, "targetPort": 7070}), 7070),
        (deployment(), service({"port": 7070}), 7070),
        (deployment(vllm(ports=TWO_PORTS)), service({"port": 80, "targetPort": "inference"}), 7000),
        (deployment(), service({"port": 9090}, {"port": 80, "targetPort": 8000}), 8000),
        (deployment(), service({"port": 80, "targetPort": "http"}), 8000),
        (deployment(), service({"port": 7070}, selects="other"), 8000),
        (deployment(), service({"port": 80}, clusterIP="None"), 8000),
        (deployment(vllm("--port=8000")), service({"port": 7070}), 8000),
        (deployment(vllm(), {"name": "proxy", "image": "proxy"}), service({"port": 7070}), 8000),
    ],
)
def test_a_service_gives_the_port_that_the_container_does_not(protect, given, its_service, port):
    assert option(the_guard(protect(given, its_service)), "--url") == f"http://$(POD_IP):{port}"


def test_of_several_ports_none_is_guessed(protect):
    done = protect(deployment(), service({"port": 7070}, {"port": 9090}))
    assert (done.code, guards(done.objects)) == (1, {})


def test_a_service_that_ignores_readiness_gets_a_warning(protect):
    assert "publishNotReadyAddresses" in protect(deployment(), service(publishNotReadyAddresses=True)).err


def test_an_unknown_server_behind_a_service_is_named(protect):
    unknown = pod({"name": "own", "image": "own", "resources": ONE_GPU})
    assert "no server that gpuvet knows" in protect(unknown, service({"port": 80})).err
