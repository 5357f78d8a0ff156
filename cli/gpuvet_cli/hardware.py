"""The flags that name hardware, and the Targets that they stand for."""

from collections.abc import Mapping, Sequence
from typing import Annotated

import typer

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.base.schema import did_you_mean
from gpuvet.fitting.overrides import choose_override
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.inventory import take_inventory
from gpuvet.gpus.target import Target, target_of_gpu, target_of_instance_type, target_of_labels
from gpuvet.objects.capability import Capability
from gpuvet.objects.labels import CLASS_PREFIX, WHOLE_GPU
from gpuvet.objects.preset import Override, PresetSpec
from gpuvet_cli.options import NVML_SECONDS

InstanceTypes = Annotated[
    list[str] | None,
    typer.Option("--instance-type", metavar="TYPE", help="A pool, such as g6.xlarge. Repeatable."),
]
Gpus = Annotated[
    list[str] | None,
    typer.Option("--gpu", metavar="NAME", help="A GPU, such as a10g or a100-80gb. Repeatable."),
]
ComputeCapability = Annotated[
    str | None, typer.Option("--compute-capability", metavar="C", help="A bare capability, such as 8.9.")
]


def targets(
    instance_types: Sequence[str] | None,
    gpus: Sequence[str] | None,
    compute_capability: str | None,
    node_labels: Mapping[str, str],
    resource_name: str = WHOLE_GPU,
) -> list[Target]:
    """What the hardware flags name, in the order given; with none of them, this machine."""
    if sum(map(bool, (instance_types, gpus, compute_capability is not None, node_labels))) > 1:
        raise BadInput("give only one of --instance-type, --gpu, --compute-capability and --node-label")
    if instance_types:
        return [target_of_instance_type(name, load_catalog()) for name in known_types(instance_types)[0]]
    if gpus:
        return [target_of_gpu(name, load_catalog()) for name in gpus]
    if compute_capability is not None:
        return [_bare_capability(compute_capability)]
    if node_labels:
        return [target_of_labels("the node", node_labels, load_catalog())]
    return [this_machine(resource_name)]


def known_types(names: Sequence[str] | None) -> tuple[Sequence[str], list[str]]:
    """The types to judge, and a warning for each that is skipped. One must be known."""
    known, errors = [], []
    for name in names or ():
        try:
            known.append(target_of_instance_type(name, load_catalog()).name)
        except BadInput as error:
            errors.append(error)
    if errors and not known:
        raise errors[0]
    return known, [f"{error.problem}, and is skipped" for error in errors]


def this_machine(resource_name: str = WHOLE_GPU) -> Target:
    """Raises CouldNotTell where its GPUs cannot be read."""
    from gpuvet_agent.probe import read_gpus

    reading = read_gpus(NVML_SECONDS)
    inventory = take_inventory(reading, {}, (), load_catalog())
    target = inventory.target("this machine", resource_name)
    if target is None:
        raise CouldNotTell(
            f"the GPUs of this machine are not known: {inventory.claim.reason.rstrip('.')}",
            fix="to judge other hardware, give --instance-type, --gpu, --compute-capability or --node-label",
        )
    return target.model_copy(update={"driver": reading.driver_version})


def spec_for(spec: PresetSpec, target: Target, node_labels: Mapping[str, str] | None = None) -> PresetSpec:
    """The spec after the override that this hardware selects."""
    classes = frozenset(
        key.removeprefix(CLASS_PREFIX)
        for key, value in (node_labels or {}).items()
        if key.startswith(CLASS_PREFIX) and value == "true"
    )
    return spec.with_override(choose_override(spec, target, load_catalog(), classes, classes))


def unknown_classes(spec: PresetSpec, targets: Sequence[Target], node_labels: Mapping[str, str]) -> list[str]:
    """A warning for each override that no hardware flag could have selected."""
    catalog = load_catalog()

    def is_known(name: str) -> bool:
        alone = spec.model_copy(update={"overrides": (Override.model_validate({"class": name}),)})
        return (
            f"{CLASS_PREFIX}{name}" in node_labels
            or catalog.product(catalog.spell_out(name)) is not None
            or any(choose_override(alone, target, catalog) for target in targets)
        )

    return [
        f"the override for {name} is unused: no GPU has that name{did_you_mean(name, catalog.products)}. "
        f"If it is an OME class that the node satisfies, give --node-label {CLASS_PREFIX}{name}=true"
        for name in dict.fromkeys(override.class_ for override in spec.overrides)
        if not is_known(name)
    ]


def _bare_capability(text: str) -> Target:
    try:
        capability = Capability.parse(text)
    except ValueError as error:
        raise BadInput(f"--compute-capability: {error}") from None
    return Target(name=f"compute capability {capability}", compute_capability=capability)
