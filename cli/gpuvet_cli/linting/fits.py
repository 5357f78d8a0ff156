"""One model against many kinds of hardware, with its checkpoint read once."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from gpuvet.base.errors import CouldNotTell, GpuvetError
from gpuvet.fitting.blockers import parallelism_is_known
from gpuvet.fitting.fit import Fit, judge_fit
from gpuvet.fitting.overrides import choose_override
from gpuvet.gpus.accelerator_classes import AcceleratorClass
from gpuvet.gpus.catalog import Catalog
from gpuvet.gpus.matching import Description
from gpuvet.gpus.nodepools import instance_types_named
from gpuvet.gpus.target import Target, target_of_instance_type, target_of_labels
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects import labels as keys
from gpuvet.objects.preset import Override, PresetSpec
from gpuvet.objects.selectors import Expression, FieldExpression

Reader = Callable[[PresetSpec], Checkpoint]

_MOST_COMBINATIONS = 256


@dataclass(frozen=True)
class ModelToFit:
    name: str
    spec: PresetSpec
    checkpoint: Checkpoint | None
    error: GpuvetError | None
    """Why there is no checkpoint."""

    @property
    def need_is_unknown(self) -> bool:
        """Declared sizes can refuse, but say nothing of the capability that its format needs."""
        return self.error is not None and self.spec.requirements.min_compute_capability is None


@dataclass
class Judge:
    catalog: Catalog
    read: Reader
    classes: Mapping[str, AcceleratorClass] = field(default_factory=dict)
    node_labels: Mapping[str, str] = field(default_factory=dict)
    _read: dict[str, Checkpoint | GpuvetError] = field(default_factory=dict)

    def subject(self, name: str, spec: PresetSpec) -> ModelToFit:
        key = spec.model_dump_json(include={"model", "revision", "tokenizer", "hf_config_path", "args"})
        if key not in self._read:
            try:
                self._read[key] = self.read(spec)
            except GpuvetError as error:
                # A private repository looks like a misspelt one, and a path may exist only in the pod.
                self._read[key] = error
        found = self._read[key]
        if isinstance(found, GpuvetError):
            return ModelToFit(name, spec, None, found)
        return ModelToFit(name, spec, found, None)

    def fit(self, subject: ModelToFit, target: Target, *, must_start: bool = False) -> Fit:
        """With `must_start`, what stops vLLM refuses too. Raises BadInput where two overrides match."""
        spec = subject.spec.with_override(self.override_on(subject.spec, target))
        fit = judge_fit(subject.name, subject.checkpoint, spec, target, self.catalog)
        causes = fit.blockers if parallelism_is_known(spec) else fit.rejections
        return fit.stopped_by(causes, subject.name, target) if must_start else fit

    def override_on(self, spec: PresetSpec, target: Target) -> Override | None:
        return next(filter(None, (self._override(spec, sized) for sized in target.in_each_size())), None)

    def _override(self, spec: PresetSpec, target: Target) -> Override | None:
        labelled = {name for name in (o.class_ for o in spec.overrides) if self._is_labelled(name)}
        satisfied = labelled | {name for name in self.classes if self.satisfies(target, name)}
        return choose_override(spec, target, self.catalog, satisfied, self.classes)

    def satisfies(self, target: Target, class_name: str) -> bool | None:
        """A class that the files lack is read as a product's name. Of open sizes, any will do."""
        outcomes = {self._satisfies(sized, class_name) for sized in target.in_each_size()}
        return True if True in outcomes else None if None in outcomes else False

    def _satisfies(self, target: Target, class_name: str) -> bool | None:
        if self._is_labelled(class_name):
            return True
        has, gpu = target.compute_capability, target.gpu
        if (known := self.classes.get(class_name)) is None:
            return Description(class_name, whole=True).matches(gpu, self.catalog)
        holds = known.describes([gpu], self.catalog)
        is_all_we_know = target.product is None and known.description.compute_capability == has
        return True if holds is None and is_all_we_know else holds

    def _is_labelled(self, class_name: str) -> bool:
        return self.node_labels.get(keys.CLASS_PREFIX + class_name) == "true"


def targets_named(placement: Iterable[Sequence[Expression]], catalog: Catalog) -> list[Target]:
    """The hardware that a workload's own selectors name. Raises CouldNotTell for names that are not known."""
    targets: dict[str, Target] = {}
    for needs in placement:
        term = [need for need in needs if not isinstance(need, FieldExpression)]
        if (kinds := instance_types_named(term, catalog)) is not None:
            if not kinds:
                raise CouldNotTell("it asks for an instance type that is not known to have an NVIDIA GPU")
            targets |= {kind.name: target_of_instance_type(kind.name, catalog) for kind in kinds}
            continue
        choices = [[(e.key, value) for value in e.values] for e in term if e.operator == "In"]
        for pairs in itertools.islice(itertools.product(*choices), _MOST_COMBINATIONS):
            try:
                target = target_of_labels("the node that it selects", dict(pairs), catalog)
            except CouldNotTell:
                continue
            targets[target.model_dump_json()] = target
    return list(targets.values())
