import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.inventory import take_inventory
from gpuvet.gpus.reading import Reading
from gpuvet.objects.labels import sanitise
from gpuvet_agent.publish import label_changes
from tests.agent.machines import A10G, GB10, L4, inventory_of


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NVIDIA H100 80GB HBM3", "NVIDIA-H100-80GB-HBM3"),
        ("NVIDIA TITAN X (Pascal)", "NVIDIA-TITAN-X-Pascal"),
        ("  A/B  C™ ", "AB-C"),
        ("显卡", ""),
    ],
)
def test_a_product_is_spelled_as_gpu_feature_discovery_does(name, value):
    assert sanitise(name) == value


@given(st.text() | st.text("aZ9-_. ", min_size=55, max_size=80))
def test_any_name_becomes_a_valid_and_stable_label_value(name):
    value = sanitise(name)
    assert re.fullmatch(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?", value)
    assert sanitise(value) == value


def test_nothing_is_patched_when_nothing_changed():
    inventory = inventory_of([L4])
    assert label_changes(inventory.labels() | {"pool": "a"}, inventory) == {}


def test_only_the_agents_own_labels_are_removed():
    others = {"gpuvet.io/claimed-class": "x", "preset.gpuvet.io/chat": "eligible", "pool": "a"}
    current = inventory_of([A10G]).labels() | others | {"class.gpuvet.io/gone": "true"}
    changes = label_changes(current, inventory_of([GB10]))
    removed = {key for key, value in changes.items() if value is None}
    assert removed == {"gpuvet.io/memory-mib", "class.gpuvet.io/gone"}


def test_unreadable_nvml_keeps_the_hardware_labels():
    blind = take_inventory(Reading(error="hangs"), {}, [], load_catalog())
    assert label_changes(inventory_of([L4]).labels(), blind) == {"gpuvet.io/claim": "unknown"}
