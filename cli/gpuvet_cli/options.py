"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer

from gpuvet.base.errors import BadInput
from gpuvet.base.schema import parse
from gpuvet.objects.preset import EngineName, PresetSpec, read_preset
from gpuvet.records.preset_status import spec_with_reference

NVML_SECONDS = 20

_YEAR = 365 * 86400

EngineOption = Annotated[
    EngineName | None,
    typer.Option("--engine", case_sensitive=False, help="What serves MODEL. The default is vllm."),
]
NodeLabels = Annotated[
    list[str] | None,
    typer.Option("--node-label", metavar="KEY=VALUE", help="A label of the node. Repeatable."),
]
PresetFile = Annotated[
    Path | None,
    typer.Option("--file", "-f", metavar="PRESET", help="A file with a Preset, instead of MODEL."),
]
Presets = Annotated[
    list[str] | None, typer.Option("--preset", "-p", metavar="NAME", help="Only this Preset. Repeatable.")
]
InFull = Annotated[bool, typer.Option("--all", help="Leave nothing out of the text.")]
Kubeconfig = Annotated[Path | None, typer.Option(help="The kubeconfig file to use.")]
Context = Annotated[str | None, typer.Option(help="The kubeconfig context to use.")]


def seconds_option(help: str) -> Any:
    return typer.Option(metavar="SECONDS", callback=_check_seconds, help=help)


def _check_seconds(seconds: float | None) -> float | None:
    if seconds is not None and not 0 < seconds <= _YEAR:
        raise typer.BadParameter("give a number of seconds above 0, and under a year")
    return seconds


NvmlTimeout = Annotated[float, seconds_option("How long NVML may take.")]


def parse_labels(pairs: list[str] | None) -> dict[str, str]:
    labels = {}
    for pair in pairs or []:
        key, equals, value = pair.partition("=")
        if not key.strip() or not equals:
            raise BadInput(f"{pair!r} is not a label", fix="write KEY=VALUE")
        labels[key.strip()] = value.strip()
    return labels


def model_and_args(words: list[str]) -> tuple[str | None, list[str]]:
    """The parser drops `--`, so the engine's flags are told from MODEL by their dash."""
    model, args = (words[0], words[1:]) if words and not words[0].startswith("-") else (None, words)
    if args and not args[0].startswith("-"):
        raise BadInput("give one MODEL, and put the engine's flags after --")
    return model, args


def named_spec(model: str | None, file: Path | None, engine: str | None = None) -> tuple[str, PresetSpec]:
    """What to call the thing under test, and its spec, from either MODEL or `-f PRESET`."""
    if file is not None and model is None:
        preset = read_preset(file)
        if engine and engine != preset.spec.engine:
            raise BadInput(
                f"--engine is {engine}, and the Preset {preset.name} is served by {preset.spec.engine}",
                fix="leave out --engine, or change `engine` in the Preset",
            )
        return preset.name, spec_with_reference(preset)
    if model is not None and file is None:
        return model, parse(PresetSpec, {"model": model, "engine": engine}, "MODEL")
    raise BadInput("give either MODEL or -f PRESET")
