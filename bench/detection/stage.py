"""Serving a case, and making the reference for its checkpoint."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path

from bench.bare_vllm import bare_vllm
from bench.detection.asking import read_fixed_text
from bench.detection.bank import Case
from gpuvet_canary.judge.reference import Reference, read_reference
from gpuvet_cli.reference import reference as reference_command
from lab.torch_engine.recipe import Recipe
from lab.torch_engine.remote import TorchEngine


class Stage:
    def __init__(self, engine: TorchEngine) -> None:
        self._engine = engine
        self._references: dict[tuple[str, Recipe], Reference] = {}

    def reference(self, case: Case) -> Reference:
        """For vLLM, from `gpuvet reference`. Else from a healthy engine."""
        key = case.engine, case.reference
        if key not in self._references:
            make = self._from_transformers if case.engine == "vllm" else self._from_engine
            self._references[key] = make(replace(case, recipe=key[1]))
        return self._references[key].model_copy(update={"checkpoint": case.checkpoint})

    @contextmanager
    def serving(self, case: Case) -> Iterator[str]:
        if case.engine == "torch":
            yield self._engine.serve(case.recipe)
            return
        flags = "--enforce-eager", f"--served-model-name={case.recipe.model}", f"--dtype={case.recipe.dtype}"
        with self._saved(case.recipe) as folder, bare_vllm(folder, flags) as url:
            yield url

    def _from_engine(self, case: Case) -> Reference:
        return read_fixed_text(self._engine.serve(case.recipe), case.recipe.model)

    def _from_transformers(self, case: Case) -> Reference:
        with self._saved(case.recipe) as folder, redirect_stdout(sys.stderr):
            file = folder.with_name("reference.json")
            reference_command(file, str(folder))
            return read_reference(file).model_copy(update={"model": case.recipe.model})

    @contextmanager
    def _saved(self, recipe: Recipe) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="gpuvet-bench-") as scratch:
            self._engine.save(recipe, Path(scratch, "model"))
            yield Path(scratch, "model")
