import pytest

from gpuvet.base.errors import BadInput
from gpuvet.gpus.reading import MigDevice
from tests.agent import machines as m
from tests.agent.machines import accelerator_class, gpu, inventory_of

TYPE = "node.kubernetes.io/instance-type"
CLASS = "gpuvet.io/claimed-class"
GKE = "cloud.google.com/gke-accelerator"


def karpenter(name, count=None, memory=None, prefix="karpenter.k8s.aws/instance-gpu-"):
    facts = {"name": name, "count": count, "memory": memory}
    return {prefix + key: str(value) for key, value in facts.items() if value is not None}


def gfd(product=None, **more):
    facts = {"product": product, **more}
    return {f"nvidia.com/gpu.{key.replace('_', '.')}": str(v) for key, v in facts.items() if v is not None}


@pytest.mark.parametrize(
    ("cards", "labels", "status"),
    [
        ([m.A10G], {TYPE: "g5.xlarge"}, "verified"),
        ([m.A10G], {TYPE: "g6.xlarge"}, "mismatch"),
        ([m.A10], {TYPE: "g5.xlarge"}, "mismatch"),
        ([m.H100] * 7, {TYPE: "p5.48xlarge"}, "mismatch"),
        ([], {TYPE: "p5.48xlarge"}, "mismatch"),
        ([m.A100_40] * 8, {TYPE: "p4de.24xlarge"}, "mismatch"),
        ([m.L4], {TYPE: "rack7-large"}, "unclaimed"),
        ([m.UNHEARD_OF], {TYPE: "g6.xlarge"}, "mismatch"),
        ([m.A100_80], {CLASS: "a100-80gb"}, "verified"),
        ([m.A100_80], {CLASS: "nvidia-a100-80g-4"}, "verified"),
        ([m.A100_40], {CLASS: "a100-80"}, "mismatch"),
        ([m.A100_40], {CLASS: "a10"}, "mismatch"),
        ([m.H100], {CLASS: "nvidia-h100-8"}, "verified"),
        ([m.H100], {CLASS: "h100-pcie"}, "mismatch"),
        ([m.H100_NVL], {CLASS: "h100"}, "verified"),
        ([m.H100_NVL], {CLASS: "h100-80gb"}, "mismatch"),
        ([m.GH200], {CLASS: "gh200-480gb"}, "verified"),
        ([m.GH200], {CLASS: "h200"}, "mismatch"),
        ([m.L40S], {CLASS: "l40"}, "mismatch"),
        ([m.H100, m.A100_80], {CLASS: "h100"}, "mismatch"),
        ([m.L4], {CLASS: "big-and-fast"}, "unclaimed"),
        ([m.UNHEARD_OF], {CLASS: "z900"}, "verified"),
        ([m.T4], gfd("Tesla-T4", memory=15109, count=1, compute_major=7, compute_minor=5), "verified"),
        ([m.H100], gfd("NVIDIA-A100-SXM4-80GB"), "mismatch"),
        ([m.L4], gfd(compute_major=8, compute_minor=6), "mismatch"),
        ([m.L4], gfd("NVIDIA-L4", count=2), "mismatch"),
        ([m.L4], gfd("NVIDIA-L4", memory=46068), "mismatch"),
        ([m.L4], gfd("NVIDIA-L4", count="many", memory=""), "verified"),
        ([m.A10G], {TYPE: "g5.xlarge", CLASS: "l4"}, "mismatch"),
        ([("NVIDIA GeForce RTX 4080", "8.9", 16376)], {CLASS: "l40s"}, "mismatch"),
        ([("NVIDIA PG506-232", "8.0", 81920)], {CLASS: "a100"}, "unclaimed"),
        ([m.A10G], {"beta.kubernetes.io/instance-type": "g6.xlarge"}, "mismatch"),
        ([m.A100_40] * 2, {TYPE: "a2-highgpu-2g"}, "verified"),
        ([m.A100_40], {TYPE: "a2-ultragpu-1g"}, "mismatch"),
        ([m.H100_NVL], {TYPE: "standard_nc40ads_h100_v5"}, "verified"),
        ([m.H100], {TYPE: "Standard_NC40ads_H100_v5"}, "mismatch"),
        ([("NVIDIA A10-24Q", "8.6", 24512)], {TYPE: "Standard_NV36ads_A10_v5"}, "verified"),
        ([m.L4_QUARTER], {TYPE: "g6f.2xlarge"} | karpenter("l4", 0, 5722), "verified"),
        ([m.L4_QUARTER], {TYPE: "g6.xlarge"}, "mismatch"),
        ([m.L4_QUARTER], {TYPE: "g2-standard-12"}, "mismatch"),
        ([m.L4_QUARTER], {CLASS: "l4"}, "mismatch"),
        ([m.L4_QUARTER], karpenter("l4", 1), "mismatch"),
        ([m.L4_QUARTER], {GKE: "nvidia-l4"}, "mismatch"),
        ([m.L4_QUARTER], karpenter("l4", 0), "verified"),
        ([m.L4_QUARTER], karpenter("l4", 1, 5722), "verified"),
        ([m.L4_QUARTER], {TYPE: "g6f.2xlarge"} | karpenter("l4", 1), "verified"),
        ([m.L4_QUARTER], {CLASS: "l4-6gb"}, "verified"),
        ([m.L4], {TYPE: "g6f.2xlarge"}, "mismatch"),
        ([m.T4], karpenter("t4", 1, 16384), "verified"),
        ([m.L40S], karpenter("l4"), "mismatch"),
        ([m.L4] * 4, karpenter("l4", 4, 91553), "verified"),
        ([m.L4] * 3, karpenter("l4", 4, 22888), "mismatch"),
        ([m.RTX_PRO], karpenter("rtx-pro-server-6000", 1, 98304), "verified"),
        ([m.L4], karpenter("z900", 1), "unclaimed"),
        ([m.A10G], karpenter("l4", prefix="eks.amazonaws.com/instance-gpu-"), "mismatch"),
        ([m.A100_80], karpenter("A100", 1, prefix="karpenter.azure.com/sku-gpu-"), "verified"),
        ([m.A100_40], {GKE: "nvidia-tesla-a100"}, "verified"),
        ([m.A100_80], {GKE: "nvidia-tesla-a100"}, "mismatch"),
        ([m.H100], {GKE: "nvidia-h100-mega-80gb"}, "verified"),
        ([m.H100], {GKE: "nvidia-h200-141gb"}, "mismatch"),
        ([m.H100], {GKE: "nvidia-z900"}, "unclaimed"),
        ([m.T4], gfd("Tesla-T4-SHARED", count=1), "verified"),
        ([m.A100_40], gfd("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb-SHARED", count=7, memory=4864), "verified"),
        ([m.H100], gfd("NVIDIA-A100-SXM4-40GB-MIG-1g.5gb", count=7, memory=4864), "mismatch"),
        ([gpu(m.H100, mig_enabled=True), gpu(m.H100, 1)], gfd("NVIDIA-H100-80GB-HBM3", count=1), "verified"),
        ([m.H100, m.A100_80], gfd("NVIDIA-H100-80GB-HBM3", count=1), "verified"),
        ([m.A100_80, m.DISPLAY], gfd("NVIDIA-DGX-Display", count=1), "verified"),
        ([m.GB10], gfd("NVIDIA-GB10", memory=122880), "verified"),
        ([m.GB10], {CLASS: "gb10-128gb"}, "verified"),
        ([m.L4], {}, "unclaimed"),
        ([], {}, "unknown"),
    ],
)
def test_claims_are_checked_by_whole_words_size_and_count(cards, labels, status):
    assert inventory_of(cards, labels).claim.status == status


def test_an_unreadable_gpu_is_never_a_mismatch():
    cards = [gpu(m.H100), gpu(m.H100, 1, name=None, errors={"name": "Unknown Error"})]
    claim = inventory_of(cards, {TYPE: "g6.xlarge"}).claim
    assert (claim.status, claim.reason) == ("unknown", "GPU 1 is unreadable: Unknown Error")


def test_a_mixed_node_is_described_by_its_weakest_gpu():
    labels = inventory_of([m.H100, m.A100_40]).labels()
    wanted = {"mixed": "true", "sm": "80", "fp8": "false", "memory-mib": "40960", "count": "2"}
    assert {key: labels[f"gpuvet.io/{key}"] for key in wanted} == wanted


def test_a_claimed_class_means_the_ome_class_of_that_name():
    classes = [accelerator_class("fast", "h100"), accelerator_class("a100", "h100")]
    assert inventory_of([m.H100], {CLASS: "a100"}, classes).claim.status == "verified"
    assert inventory_of([m.L4], {CLASS: "fast"}, classes).claim.status == "mismatch"


def test_a_display_card_is_set_aside_unless_it_is_alone():
    labels = inventory_of([m.DISPLAY, m.A100_80], {TYPE: "a2-ultragpu-1g"}).labels()
    assert [labels[f"gpuvet.io/{key}"] for key in ("claim", "mixed", "count")] == ["verified", "false", "1"]
    assert inventory_of([m.DISPLAY]).labels()["gpuvet.io/product"] == "NVIDIA-DGX-Display"


def test_a_fraction_is_named_as_one():
    assert "a fraction" in inventory_of([m.L4_QUARTER], {CLASS: "l4"}).claim.reason


@pytest.mark.parametrize(
    ("accelerator", "satisfied"),
    [
        (accelerator_class("c", "h100", computeCapability=9.0, memoryGB=80), True),
        (accelerator_class("c", "H100", computeCapability="9.0", memoryGB="80Gi", features=["FP8"]), True),
        (accelerator_class("c", computeCapability="9.0"), True),
        (accelerator_class("c", "a100", memoryGB=80), False),
        (accelerator_class("c", "h100", memoryGB=94), False),
        (accelerator_class("c", "h100", features=["fp4"]), False),
        (accelerator_class("c", "z900"), False),
        (accelerator_class("c"), False),
    ],
)
def test_a_class_label_is_set_only_where_the_hardware_satisfies_it(accelerator, satisfied):
    assert ("class.gpuvet.io/c" in inventory_of([m.H100], classes=[accelerator]).labels()) is satisfied


def test_a_class_claims_the_nodes_that_its_selector_or_affinity_picks():
    by_affinity = accelerator_class("by-affinity", "a100")
    term = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["b"]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    by_affinity["spec"]["discovery"]["affinity"] = {"nodeAffinity": required}
    classes = [
        by_affinity,
        accelerator_class("by-label", "a100", {"pool": "a"}),
        accelerator_class("any", "l4"),
    ]
    assert "by-label" in inventory_of([m.H100], {"pool": "a"}, classes).claim.reason
    assert "by-affinity" in inventory_of([m.H100], {"zone": "b"}, classes).claim.reason
    assert inventory_of([m.H100], {"pool": "b"}, classes).claim.status == "unclaimed"


def test_a_mig_resource_offers_the_slices_of_its_profile():
    slices = [MigDevice(profile="1g.10gb", memory_mib=9728)] * 2 + [
        MigDevice(profile="3g.40gb", memory_mib=40192)
    ]
    inventory = inventory_of([gpu(m.H100, mig_enabled=True, mig_devices=slices)])
    target = inventory.target("node", "nvidia.com/mig-1g.10gb")
    assert (target.memory_mib, target.count) == (9728, 2)
    assert inventory.target("node", "nvidia.com/mig-7g.80gb").count == 0


def test_a_user_extends_the_tables_with_a_file(tmp_path, monkeypatch):
    extra = tmp_path / "extra.yaml"
    extra.write_text(
        "products: [{name: Z900, computeCapability: 13.0}]\ninstanceTypes: [{gpu: Z900, types: {rack7: 2}}]"
    )
    monkeypatch.setenv("GPUVET_CATALOG", str(extra))
    assert inventory_of([m.UNHEARD_OF] * 2, {TYPE: "rack7"}).claim.status == "verified"
    assert inventory_of([m.L4] * 2, {TYPE: "rack7"}).claim.status == "mismatch"

    broken = tmp_path / "broken.yaml"
    broken.write_text("instanceTypes: [{gpu: Q1, types: {rack8: 1}}]")
    monkeypatch.setenv("GPUVET_CATALOG", str(broken))
    with pytest.raises(BadInput, match="Q1 is not known"):
        inventory_of([m.L4])


@pytest.mark.parametrize(
    ("vendor", "status"), [("NVIDIA Corporation", "verified"), ("Acme", "verified"), ("AMD Inc.", "mismatch")]
)
def test_only_a_known_other_vendor_contradicts_the_gpu(vendor, status):
    hopper = accelerator_class("hopper", "h100")
    hopper["spec"]["vendor"] = vendor
    assert inventory_of([m.H100], {CLASS: "hopper"}, [hopper]).claim.status == status


def test_a_misspelt_field_of_a_class_is_named():
    with pytest.raises(BadInput, match=r"capabilities.memoryGb is not known \(did you mean memoryGB"):
        inventory_of([m.H100], {}, [accelerator_class("hopper", memoryGb=80)])
