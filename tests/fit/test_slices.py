import pytest

from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.target import target_of_gpu, target_of_instance_type, target_of_labels
from tests.fit.configs import llama
from tests.fit.judging import judged


@pytest.mark.parametrize(
    ("name", "gib", "capability"),
    [
        ("NVIDIA A10-4Q", 4, "8.6"),
        ("l40s-12q", 12, "8.9"),
        ("GRID A100D-2-20C", 20, "8.0"),
        ("NVIDIA H100XM-40C", 40, "9.0"),
        ("NVIDIA RTX Pro 6000 Blackwell DC-1-24Q", 24, "12.0"),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", 5, "8.0"),
        ("NVIDIA-H100-80GB-HBM3-MIG-1c.3g.40gb-SHARED", 40, "9.0"),
        ("h100 1g.10gb+me", 10, "9.0"),
        ("a100-80gb-8b", 80, "8.0"),
    ],
)
def test_named_slice_has_its_own_size(name, gib, capability):
    by_label = target_of_labels("node", {"nvidia.com/gpu.product": name}, load_catalog())
    for target in (target_of_gpu(name, load_catalog()), by_label):
        assert (target.memory_mib / 1024, str(target.compute_capability)) == (gib, capability)


def test_gke_partition_is_neither_the_size_nor_the_count_of_its_cards():
    labels = {
        "cloud.google.com/gke-accelerator": "nvidia-tesla-a100",
        "cloud.google.com/gke-gpu-partition-size": "1g.5gb",
        "node.kubernetes.io/instance-type": "a2-highgpu-1g",
    }
    target = target_of_labels("node", labels, load_catalog())
    assert (target.memory_mib, target.count) == (5120, None)


def test_resource_may_name_a_virtual_gpu():
    assert "offers 8.0 GiB" in judged(llama(), resourceName="nvidia.com/NVIDIA_H100-8C").reason


@pytest.mark.parametrize(
    ("size", "count", "gib", "capability"),
    [
        ("NC36ds_xl_RTXPRO6000BSE_v6", 1, 24, "12.0"),
        ("NC72lds_xl_RTXPRO6000BSE_v6", 1, 48, "12.0"),
        ("NC288lds_xl_RTXPRO6000BSE_v6", 2, 96, "12.0"),
        ("ND96is_noIB_H100_v5", 8, 80, "9.0"),
        ("ND96ams_A100_v4", 8, 80, "8.0"),
        ("NV48s_v3", 4, 8, "5.2"),
    ],
)
def test_azure_size(size, count, gib, capability):
    target = target_of_instance_type(f"Standard_{size}", load_catalog())
    assert (target.count, target.memory_mib / 1024, str(target.compute_capability)) == (
        count,
        gib,
        capability,
    )
