"""Which of a Preset's overrides applies. The hardware decides, and the order of the list never does."""

from collections.abc import Collection

from gpuvet.base.errors import BadInput
from gpuvet.gpus.catalog import Catalog
from gpuvet.gpus.matching import Description
from gpuvet.gpus.target import Target
from gpuvet.objects.preset import Override, PresetSpec


def choose_override(
    spec: PresetSpec,
    target: Target,
    catalog: Catalog,
    satisfied_classes: Collection[str] = frozenset(),
    known_classes: Collection[str] = frozenset(),
) -> Override | None:
    """The override for `target`, if any. A name in `known_classes` is an OME class, and not a product.

    Where the size is open, the commonest that has an override decides.
    """

    def applies(name: str, sized: Target) -> bool:
        if name in satisfied_classes or name in known_classes:
            return name in satisfied_classes
        return Description(name, whole=True).matches(sized.gpu, catalog) is True

    by_size = ([o for o in spec.overrides if applies(o.class_, sized)] for sized in target.in_each_size())
    matching: list[Override] = next(filter(None, by_size), [])
    if len(matching) > 1:
        names = " and ".join(override.class_ for override in matching)
        raise BadInput(
            f"the overrides for {names} each match the {target.product} of {target.name}",
            fix="make their classes exclusive, for example by adding a memory size",
        )
    return next(iter(matching), None)
