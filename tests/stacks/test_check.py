import json

import pytest

from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.nodepools import nodepool_from
from tests.stacks.samples import (
    TYPE,
    example,
    findings,
    llm,
    nodepool,
    ome_model,
    ome_runtime,
    predictor,
    preset,
    serving_preset,
    verdicts,
    workspace,
)

AWS, EKS, AZURE = "karpenter.k8s.aws/instance-", "eks.amazonaws.com/instance-", "karpenter.azure.com/sku-"
PROMISE = {"preset.gpuvet.io/chat": "eligible"}
TAINT = [{"key": "gpuvet.io/unverified", "effect": "NoSchedule"}]
FOUR_GPUS = {"limits": {"nvidia.com/gpu": 4}}
MISFIT, UNTOLD = [("error", "fit")], [("unknown", "fit")]


def choosing(**selector):
    """Two classes, the A100 first, and a service that names no model."""
    *rest, service = example("ome")
    service["spec"] = {"runtime": service["spec"]["runtime"], "acceleratorSelector": selector}
    return [item for item in (*rest, service) if item["kind"] != "ClusterBaseModel"]


def on_either(*types, **selector):
    term = {"matchExpressions": [{"key": TYPE, "operator": "In", "values": list(types)}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return llm("hf://org/fp8", pod={"affinity": {"nodeAffinity": required}, "nodeSelector": selector})


@pytest.mark.parametrize(
    ("objects", "on", "expected"),
    [
        ([preset()], ["g5.xlarge"], MISFIT),
        ([preset()], ["g5.xlarge", "g6.xlarge"], []),
        ([preset(fallback="test")], ["g5.xlarge"], []),
        ([preset(nodeSelector={"cloud.google.com/gke-accelerator": "nvidia-tesla-t4"})], [], MISFIT),
        ([preset()], [], UNTOLD),
        ([preset("org/away", requirements={"weightsGiB": 14})], ["g5.xlarge"], UNTOLD),
        ([preset("org/away", requirements={"weightsGiB": 140})], ["g5.xlarge"], MISFIT),
        ([preset("org/large", gpus=4)], ["p5.48xlarge"], MISFIT),
        ([preset("org/large", gpus=4, args=["-tp=4"])], ["p5.48xlarge"], []),
        ([preset("org/large", gpus=4, args=["-tp=$(N)"])], ["p5.48xlarge"], []),
        ([predictor(storageUri="hf://org/large", resources=FOUR_GPUS)], ["p5.48xlarge"], []),
        ([preset(args=["-tp=4"])], ["p5.48xlarge"], MISFIT),
        ([llm(main={"args": ["-tp=16"]}, worker={})], ["p5.48xlarge"], []),
        ([preset("org/32-heads", gpus=3, args=["-tp=3"])], ["p5.48xlarge"], MISFIT),
        ([preset(resourceName="nvidia.com/mig-3g.40gb")], ["g6.xlarge"], MISFIT),
        ([preset(resourceName="nvidia.com/mig-3g.40gb")], ["g6.xlarge", "p5.4xlarge"], []),
        ([preset("org/away")], ["g6.xlarge"], UNTOLD),
        ([workspace("org/fp8", {"instanceType": "Standard_NV36ads_A10_v5"})], [], MISFIT),
        ([workspace("org/fp8", {"instanceType": "Standard_NV36ads_A10_v5"})], ["g6.xlarge"], []),
        ([workspace("org/fp8", {"instanceType": "Standard_Unheard_Of"})], [], UNTOLD),
        ([workspace("org/large")], ["p5.48xlarge"], []),
        ([workspace("org/large")], ["p5.4xlarge"], MISFIT),
        ([workspace("org/plain")], ["g4dn.xlarge"], []),
        ([on_either("g5.xlarge", "g6.xlarge")], [], MISFIT),
        ([on_either("g5.xlarge", "g6.xlarge", **PROMISE)], [], []),
        ([llm("hf://org/large", worker={})], ["g6.xlarge"], []),
        ([llm("hf://org/fp8", worker={})], ["g5.xlarge"], MISFIT),
        ([llm("s3://bucket/m")], ["g6.xlarge"], [("unknown", "coverage")]),
        ([ome_model("hf://org/fp8"), ome_runtime(command=["sglang", "serve"])], ["g5.xlarge"], MISFIT),
        ([serving_preset()], ["g5.xlarge"], MISFIT),
        ([serving_preset("s3://bucket/m")], ["g6.xlarge"], []),
        ([serving_preset(model={"id": "org/away"})], ["g6.xlarge"], UNTOLD),
    ],
)
def test_a_model_is_judged_on_the_hardware_given_or_named(objects, on, expected):
    assert verdicts(*objects, on=on) == expected


@pytest.mark.parametrize(
    ("selector", "on", "expected"),
    [
        ({"policy": "FirstAvailable"}, "p5.48xlarge", "error"),
        ({"policy": "FirstAvailable"}, "p4d.24xlarge", None),
        ({"policy": "FirstAvailable"}, "p4de.24xlarge", "error"),
        ({"policy": "FirstAvailable", "constraints": {"minMemory": 80}}, "p5.48xlarge", None),
        ({"policy": "FirstAvailable", "constraints": {"excludedClasses": ["ampere"]}}, "p5.48xlarge", None),
        ({"policy": "Cheapest"}, "p5.48xlarge", "unknown"),
        ({"acceleratorClass": "hopper"}, "p5.48xlarge", None),
        ({"acceleratorClass": "hopper"}, "p4d.24xlarge", "error"),
        ({"acceleratorClass": "unheard-of"}, "p5.48xlarge", "unknown"),
        ({}, "p5.48xlarge", None),
    ],
)
def test_the_class_that_ome_would_apply_must_describe_the_hardware(selector, on, expected):
    assert verdicts(*choosing(**selector), on=[on]) == ([(expected, "class")] if expected else [])


def test_the_printed_patch_cures_the_finding():
    *rest, service = choosing(policy="FirstAvailable")
    (error,) = (f for f in findings(*rest, service, on=["p5.48xlarge"]) if f.severity == "error")
    service["spec"] |= json.loads(error.fix.split("'")[1])["spec"]
    assert verdicts(*rest, service, on=["p5.48xlarge"]) == []


@pytest.mark.parametrize(
    ("pool", "expected"),
    [
        (nodepool((AWS + "family", "In", "g6"), labels=PROMISE, taints=TAINT), []),
        (
            nodepool(
                (AWS + "family", "In", "g6"), labels=PROMISE, taints=[{"key": "readiness.k8s.io/gpuvet"}]
            ),
            [],
        ),
        (nodepool((AWS + "family", "In", "g6"), labels=PROMISE), [("error", "taint")]),
        (
            nodepool((TYPE, "In", "g6.xlarge"), labels=PROMISE, taints=TAINT, limits=None),
            [("error", "limits")],
        ),
        (nodepool((TYPE, "In", "g6.xlarge"), ("preset.gpuvet.io/chat", "Exists")), [("error", "taint")]),
        (nodepool((AWS + "family", "In", "g5", "g6"), labels=PROMISE, taints=TAINT), [("error", "pool")]),
        (nodepool((TYPE, "In", "g6.xlarge", "m5.large"), labels=PROMISE, taints=TAINT), [("error", "pool")]),
        (
            nodepool(
                (AWS + "family", "In", "g6", "m5"),
                (AWS + "gpu-count", "Exists"),
                labels=PROMISE,
                taints=TAINT,
            ),
            [],
        ),
        (nodepool((AWS + "category", "In", "m"), labels=PROMISE, taints=TAINT), [("error", "pool")]),
        (nodepool((AWS + "family", "In", "g6", "g99"), labels=PROMISE, taints=TAINT), [("unknown", "pool")]),
    ],
)
def test_a_pool_that_promises_eligible_needs_the_taint_and_types_that_fit(pool, expected):
    assert verdicts(pool, preset()) == expected


def test_the_startup_taint_can_have_another_key_and_must_hold_pods_off():
    for effect, expected in (("NoSchedule", []), ("PreferNoSchedule", [("error", "taint")])):
        pool = nodepool((TYPE, "In", "g6.xlarge"), labels=PROMISE, taints=[{"key": "a/b", "effect": effect}])
        assert verdicts(pool, preset(), taint="a/b") == expected


def test_another_taint_with_gpuvets_name_warns_unless_the_key_is_given():
    pool = nodepool((TYPE, "In", "g6.xlarge"), labels=PROMISE, taints=[{"key": "gpuvet.io/unvetted"}])
    assert [(f.severity, f.rule) for f in findings(pool, preset())] == [("warning", "taint")]
    assert verdicts(pool, preset(), taint="gpuvet.io/unverified") == [("error", "taint")]


@pytest.mark.parametrize(
    ("selector", "code"), [({"acceleratorClass": "hopper"}, 0), ({"policy": "FirstAvailable"}, 1)]
)
def test_a_gpu_of_open_size_satisfies_the_class_of_a_size_that_is_sold(gpuvet, tmp_path, selector, code):
    (tmp_path / "a.json").write_text(json.dumps(choosing(**selector)))
    done = gpuvet("check", tmp_path / "a.json", "--gpu", "h100")
    assert (done.code, "kubectl patch" in done.out) == (code, bool(code))


def test_a_pool_that_promises_nothing_passes_and_an_absent_preset_is_not_judged():
    assert verdicts(nodepool((TYPE, "In", "g5.xlarge"), limits=None)) == []
    assert verdicts(nodepool((TYPE, "In", "g5.xlarge"), labels=PROMISE, taints=TAINT)) == [
        ("unknown", "pool")
    ]


@pytest.mark.parametrize(
    ("requirements", "names", "has_unknown"),
    [
        ([(TYPE, "In", "g5.xlarge", "m5.large")], ["g5.xlarge"], False),
        ([(TYPE, "In", "g5.xlarge", "g99.xlarge")], ["g5.xlarge"], True),
        ([(EKS + "gpu-name", "In", "a10g"), (EKS + "gpu-count", "Gt", 4)], ["g5.48xlarge"], False),
        (
            [(AWS + "family", "In", "p4d", "p4de"), (AWS + "gpu-memory", "Gte", 81920)],
            ["p4de.24xlarge"],
            False,
        ),
        ([(AWS + "family", "In", "p5"), (AWS + "size", "NotIn", "48xlarge")], ["p5.4xlarge"], False),
        ([(AWS + "category", "In", "p"), (AWS + "generation", "In", 3)], ["p3dn.24xlarge"], False),
        ([(AWS + "category", "In", "g"), (AWS + "generation", "Gt", 50)], [], True),
        ([(AWS + "gpu-manufacturer", "In", "amd")], [], True),
        ([(AWS + "category", "In", "c", "m", "r")], [], False),
        ([(AWS + "gpu-count", "DoesNotExist")], [], False),
        ([(AZURE + "family", "In", "D", "E")], [], False),
        ([(AZURE + "gpu-name", "In", "GB300")], ["Standard_ND128isr_GB300_v6"], False),
    ],
)
def test_a_pools_requirements_select_its_instance_types(requirements, names, has_unknown):
    pool = nodepool_from(nodepool(*requirements), load_catalog())
    assert ([kind.name for kind in pool.instance_types], pool.has_unknown_gpus) == (names, has_unknown)


@pytest.mark.parametrize(("on", "code"), [("p4d.24xlarge", 3), ("p5.48xlarge", 1)])
def test_a_failure_outranks_an_unreachable_hub(gpuvet, hub, tmp_path, on, code):
    hub.fixed_reply = (503, {}, b"")
    (tmp_path / "a.json").write_text(json.dumps(example("ome")))
    done = gpuvet("check", tmp_path / "a.json", "--instance-type", on, "-o", "json")
    assert done.code == code
    assert all({"object", "severity", "rule", "message"} <= set(f) for f in json.loads(done.out)["findings"])
