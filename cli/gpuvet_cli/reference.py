"""`gpuvet reference`: compute a fingerprint with torch on the CPU."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gpuvet_canary.judge.fixed_text import nats
from gpuvet_canary.judge.reference import check_writable, write_reference
from gpuvet_cli.options import PresetFile, named_spec
from gpuvet_cli.output import Format, OutputOption, print_json, progress, say, undecided_as


class Precision(StrEnum):
    FLOAT32 = "float32"
    BFLOAT16 = "bfloat16"


def reference(
    save_reference: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the reference.")],
    model: Annotated[str | None, typer.Argument(metavar="[MODEL]", help="A Hub id or a folder.")] = None,
    file: PresetFile = None,
    dtype: Annotated[Precision, typer.Option(help="bfloat16 takes half the memory.")] = Precision.FLOAT32,
    output: OutputOption = Format.TEXT,
    recall: Annotated[
        bool, typer.Option(help="Measure recall across the long prompt, which takes most of the time.")
    ] = True,
) -> None:
    """Compute a model's fingerprint with torch on the CPU, independent of any engine or GPU."""
    from gpuvet_canary.cpu_reading import make_reference

    name, spec = named_spec(model, file)
    check_writable(save_reference)
    with undecided_as(output, {"saved": None}):
        made = make_reference(name, spec, progress, dtype=dtype, recall=recall)
    write_reference(save_reference, made)
    reason = f"{name} predicted plain English at {nats(made.logprobs)} nats a token"
    if output is Format.JSON:
        print_json({"saved": str(save_reference), "reason": reason})
    else:
        say(f"{reason}; saved {save_reference}")
