from gpuvet.gpus.accelerator_classes import parse_classes
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.inventory import take_inventory
from gpuvet.gpus.reading import Gpu, Reading

T4 = ("Tesla T4", "7.5", 15360)
A10 = ("NVIDIA A10", "8.6", 23028)
A10G = ("NVIDIA A10G", "8.6", 23028)
L4 = ("NVIDIA L4", "8.9", 23034)
L4_QUARTER = ("NVIDIA L4-6Q", "8.9", 5730)
L40S = ("NVIDIA L40S", "8.9", 46068)
A100_40 = ("NVIDIA A100-SXM4-40GB", "8.0", 40960)
A100_80 = ("NVIDIA A100-SXM4-80GB", "8.0", 81920)
H100 = ("NVIDIA H100 80GB HBM3", "9.0", 81559)
H100_NVL = ("NVIDIA H100 NVL", "9.0", 95830)
GH200 = ("NVIDIA GH200 480GB", "9.0", 97871)
RTX_PRO = ("NVIDIA RTX PRO 6000 Blackwell Server Edition", "12.0", 97887)
GB10 = ("NVIDIA GB10", "12.1", None)
DISPLAY = ("NVIDIA DGX Display", "7.5", 4096)
UNHEARD_OF = ("NVIDIA Z900", "13.0", 500000)


def gpu(card, index=0, **more):
    name, capability, memory = card
    facts = {"uuid": f"GPU-{index}", "name": name, "compute_capability": capability, "memory_mib": memory}
    return Gpu(index=index, **facts | more)


def inventory_of(cards, labels=None, classes=(), driver="580.95.05"):
    gpus = [card if isinstance(card, Gpu) else gpu(card, index) for index, card in enumerate(cards)]
    reading = Reading(gpus=gpus, driver_version=driver)
    return take_inventory(reading, labels or {}, parse_classes(classes, "test"), load_catalog())


def accelerator_class(name, model=None, selector=None, **capabilities):
    spec = {"vendor": "nvidia", "discovery": {"nodeSelector": selector or {}}, "capabilities": capabilities}
    return {
        "apiVersion": "ome.io/v1beta1",
        "kind": "AcceleratorClass",
        "metadata": {"name": name},
        "spec": spec | ({"model": model} if model else {}),
    }
