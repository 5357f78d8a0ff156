"""The fit, the claims and `gpuvet check` read a cloud's GPU labels alike."""

import pytest

from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.nodepools import nodepool_from
from gpuvet.gpus.target import target_of_labels
from gpuvet.objects.labels import GKE_ACCELERATOR, PROVISIONER_PREFIXES
from gpuvet.objects.selectors import equalities
from gpuvet_cli.linting.fits import targets_named
from tests.agent.machines import A10G, H100, L4, inventory_of
from tests.stacks.samples import nodepool

AWS = "karpenter.k8s.aws/instance-gpu-"


def labels_of(name, count, memory, prefix=AWS):
    return {f"{prefix}name": name, f"{prefix}count": str(count), f"{prefix}memory": str(memory)}


@pytest.mark.parametrize("prefix", PROVISIONER_PREFIXES)
@pytest.mark.parametrize(
    ("card", "name", "count", "stated", "each"),
    [
        (L4, "l4", 4, 91553, 22888),
        (L4, "l4", 4, 22888, 22888),
        (H100, "h100", 8, 655360, 81920),
        (A10G, "a10g", 1, 24576, 24576),
    ],
)
def test_the_memory_is_that_of_one_gpu_however_it_is_stated(prefix, card, name, count, stated, each):
    labels = labels_of(name, count, stated, prefix)
    target = target_of_labels("n", labels, load_catalog())
    assert (target.memory_mib, target.count) == (each, count)
    (claim,) = inventory_of([card] * count, labels).claims
    assert (claim.result, claim.claimed) == ("verified", f"{count} x {name} ({each} MiB)")


def test_a_size_that_one_gpu_is_sold_in_is_not_taken_for_a_sum():
    assert target_of_labels("n", labels_of("a100", 2, 81920), load_catalog()).memory_mib == 81920


def test_a_figure_that_is_neither_is_a_mismatch():
    assert inventory_of([L4] * 4, labels_of("l4", 4, 45776)).claim.status == "mismatch"


def test_gkes_count_informs_the_fit_and_is_no_claim():
    labels = {GKE_ACCELERATOR: "nvidia-l4", f"{GKE_ACCELERATOR}-count": "2"}
    assert target_of_labels("n", labels, load_catalog()).count == 2
    assert inventory_of([L4], labels).claim.status == "verified"


def test_a_workload_or_a_pool_may_select_the_sum():
    labels, four_l4 = labels_of("l4", 4, 91553), ["g6.12xlarge", "g6.24xlarge"]
    targets = targets_named([equalities(labels)], load_catalog())
    assert sorted((target.name, target.memory_mib) for target in targets) == [(n, 22888) for n in four_l4]
    pool = nodepool_from(nodepool(labels=labels), load_catalog())
    assert sorted(kind.name for kind in pool.instance_types) == four_l4
