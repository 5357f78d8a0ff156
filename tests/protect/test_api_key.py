import pytest

from tests.protect.workloads import SECRET, key, pod, script, the_guard, vllm
from tests.stacks.samples import config_map, thing

ANNOTATION = "gpuvet.io/guard-api-key"
HUB_TOKEN = {"name": "HF_TOKEN", "valueFrom": {"secretKeyRef": {"name": "hub", "key": "token"}}}
WHOLE_SECRET = [{"secretRef": {"name": "api"}}]
MOUNT = {"name": "keys", "mountPath": "/keys"}


def from_secret(name):
    return [HUB_TOKEN, {"name": name, "valueFrom": SECRET}]


def mounted(engine, mount=MOUNT, **secret):
    return pod(
        engine | {"volumeMounts": [mount]},
        volumes=[{"name": "keys", "secret": {"secretName": "api", **secret}}],
    )


@pytest.mark.parametrize(
    "given",
    [
        pod(vllm(env=from_secret("VLLM_API_KEY"))),
        pod(vllm("--api-key", "$(K)", env=from_secret("K"))),
        pod(vllm("--api_key=$(K)", env=from_secret("K"))),
        pod(vllm(env=[*from_secret("K"), {"name": "VLLM_API_KEY", "value": "$(K)"}])),
        pod(vllm("--api-key=$(K)", env=[*from_secret("K"), {"name": "VLLM_API_KEY", "value": "loses"}])),
        pod(script('vllm serve m --api-key "$K"', env=from_secret("K"))),
        pod(script("export VLLM_API_KEY=${K}; vllm serve m", env=from_secret("K"))),
        pod(script("sglang serve --api-key $(K)", env=from_secret("K"))),
        pod(script("llama-server -m m", env=from_secret("LLAMA_API_KEY"))),
        pod(script("text-generation-launcher", env=from_secret("API_KEY"))),
        pod(vllm("--api-key=$(UNSEEN)"), annotations={ANNOTATION: "api/token"}),
        mounted(script('vllm serve m --api-key "$(cat /keys/token)"')),
        mounted(script("VLLM_API_KEY=$(< /keys/k) vllm serve m"), items=[{"key": "token", "path": "k"}]),
        mounted(script("llama-server --api-key-file /keys"), MOUNT | {"subPath": "token"}),
    ],
)
def test_the_guard_gets_the_engines_secret_and_no_other(protect, given):
    done = protect(given)
    assert (key(done), done.err) == ({"valueFrom": SECRET}, "")
    assert "hub" not in str(the_guard(done))


@pytest.mark.parametrize(
    ("engine", "name"),
    [
        (vllm(), "VLLM_API_KEY"),
        (vllm("--api-key=$(K)"), "K"),
        (script("vllm serve m --api-key $K"), "K"),
        (script("vllm serve m --api-key $(K)"), "K"),
    ],
)
def test_of_a_whole_secret_only_the_key_is_taken(protect, engine, name):
    given, wanted = pod(engine | {"envFrom": WHOLE_SECRET}), {"name": "api", "key": name}
    assert key(protect(given)) == {"valueFrom": {"secretKeyRef": wanted | {"optional": True}}}
    secret = thing("v1", "Secret", "api", stringData={name: "hush", "HF_TOKEN": "hush"})
    done = protect(given, secret)
    assert key(done) == {"valueFrom": {"secretKeyRef": wanted}}
    assert "hush" not in done.err + str(the_guard(done))


def test_a_choice_between_unseen_secrets_is_named(protect):
    done = protect(pod(vllm(envFrom=[{"secretRef": {"name": "hub"}}, *WHOLE_SECRET])))
    assert key(done)["valueFrom"]["secretKeyRef"]["name"] == "api"
    assert ANNOTATION in done.err


def test_a_key_in_a_config_map_stays_there(protect):
    source = {"configMapKeyRef": {"name": "c", "key": "k"}}
    engine = vllm(env=[{"name": "VLLM_API_KEY", "valueFrom": source}])
    assert key(protect(pod(engine), config_map("c", {"k": "hush"}))) == {"valueFrom": source}


def test_an_engine_with_no_key_gives_none(protect):
    assert key(protect(pod(vllm(env=[HUB_TOKEN])))) is None


@pytest.mark.parametrize(
    "engine",
    [
        vllm("--api-key", "hush"),
        vllm(env=[{"name": "VLLM_API_KEY", "value": "hush"}]),
        script("vllm serve m --api-key='hush'"),
    ],
)
def test_a_literal_key_is_copied_once_and_never_shown(protect, engine):
    done = protect(pod(engine))
    assert key(done) == {"value": "hush"}
    assert str(the_guard(done)).count("hush") == 1
    assert "Secret would be safer" in done.err
    assert "hush" not in done.err


@pytest.mark.parametrize(
    "given",
    [
        pod(vllm("--api-key=$(hush)")),
        pod(vllm("--api-key=hush-$(K)", env=from_secret("K"))),
        pod(script("vllm serve m --api-key $(vault read hush)")),
        pod(script("vllm serve m --api-key $(cat /hush)")),
        pod(script('vllm serve m --api-key "$hush"\necho it\'s')),
    ],
)
def test_a_guard_that_could_never_pass_without_the_key_is_not_added(protect, given):
    done = protect(given)
    assert (done.code, done.objects) == (1, [given])
    assert ANNOTATION in done.err
    assert "hush" not in done.err


def test_a_key_that_is_put_in_the_annotation_is_not_shown(protect):
    done = protect(pod(annotations={ANNOTATION: "sk-hush"}))
    assert done.code == 2
    assert "SECRET/KEY" in done.err
    assert "hush" not in done.err
