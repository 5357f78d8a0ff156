"""An engine's flags, read once. Other code asks `Flags.facts`, and names a flag by `Flags.names`."""

from collections.abc import Callable, Sequence
from functools import cached_property

from gpuvet.engines.dialect import FlagDialect, Names
from gpuvet.engines.facts import Facts
from gpuvet.engines.sglang import SGLANG
from gpuvet.engines.vllm import VLLM
from gpuvet.engines.words import Words, dashed_name
from gpuvet.objects.preset import PresetSpec

DIALECTS: dict[str, FlagDialect] = {dialect.name: dialect for dialect in (VLLM, SGLANG)}


class Flags(Words):
    def __init__(self, args: Sequence[str], engine: str = "vllm") -> None:
        self.dialect = DIALECTS[engine]
        super().__init__(args, self.dialect.long_name)

    @cached_property
    def facts(self) -> Facts:
        return self.dialect.read(self)

    @property
    def names(self) -> Names:
        return self.dialect.names


def flags_of(spec: PresetSpec) -> Flags:
    return Flags((*spec.command, *spec.args), spec.engine)


def flag_name(arg: str, engine: str = "vllm") -> str | None:
    """The long, dashed name of the flag that `arg` opens; None for a value, such as `-1`."""
    name = dashed_name(arg)
    return name and DIALECTS[engine].long_name(name)


def without(args: Sequence[str], engine: str, is_unwanted: Callable[[str], object]) -> list[str]:
    """The arguments less the unwanted flags and their values."""
    kept, dropping = [], False
    for arg in args:
        if name := flag_name(arg, engine):
            dropping = bool(is_unwanted(name))
        if not dropping:
            kept.append(arg)
    return kept


def parallel_gpus(flags: Flags) -> int:
    """How many GPUs the engine's parallelism takes on one node."""
    return flags.facts.parallelism.gpus
