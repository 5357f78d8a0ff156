"""Serving a case, and making the reference for its checkpoint."""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from bench.bare_vllm import bare_vllm
from bench.detection.asking import read_fixed_text
from bench.detection.bank import Case
from bench.detection.in_vllm import VllmCase
from bench.detection.switched_vllm import SwitchedVllm, folder_of, switched_vllm
from gpuvet.hub import read_checkpoint
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec
from gpuvet_canary.judge.reference import Reference, read_reference
from lab.tools import VENV_BIN
from lab.torch_engine.recipe import Recipe
from lab.torch_engine.remote import TorchEngine


class Stage(ExitStack):
    """Starts an engine when a case first needs it. Closing the stage ends them all."""

    def __init__(self, saved: Path) -> None:
        """References that `gpuvet reference` made are kept in `saved`, for a run that resumes."""
        super().__init__()
        self._saved_references = saved
        self._references: dict[tuple[str, Recipe], Reference] = {}
        self._vllm: SwitchedVllm | None = None
        self._running = self.enter_context(ExitStack())

    def spec(self, case: Case | VllmCase) -> PresetSpec:
        if isinstance(case, Case):
            return PresetSpec.model_validate({"model": case.recipe.model})
        prompts = {"prompts": case.prompts} if case.prompts else {}
        return PresetSpec.model_validate({"model": case.start.model, "args": case.start.args, **prompts})

    def checkpoint(self, case: Case | VllmCase) -> Checkpoint:
        if isinstance(case, Case):
            return case.checkpoint
        return read_checkpoint(PresetSpec.model_validate({"model": str(folder_of(case.start))}), None)

    def reference(self, case: Case | VllmCase) -> Reference:
        """For vLLM, from `gpuvet reference`. Else from a healthy engine."""
        if isinstance(case, VllmCase):
            folder, context = folder_of(case.start), case.start.context
            file = self._saved_references / f"{folder.name}-{context or 'full'}.json"
            return _computed(folder, case.start.model, file, context)
        key = case.engine, case.reference
        if key not in self._references:
            make = self._from_transformers if case.engine == "vllm" else self._from_engine
            self._references[key] = make(replace(case, recipe=key[1]))
        return self._references[key].model_copy(update={"checkpoint": case.checkpoint})

    @contextmanager
    def serving(self, case: Case | VllmCase) -> Iterator[str]:
        if self._vllm and not (isinstance(case, VllmCase) and case.start == self._vllm.start):
            self._running.close()
            self._vllm = None
        if isinstance(case, VllmCase):
            self._vllm = self._vllm or self._running.enter_context(switched_vllm(case.start))
            self._vllm.set_fault(case.fault)
            yield self._vllm.url
        elif case.engine == "torch":
            yield self._engine.serve(case.recipe)
        else:
            recipe = case.recipe
            flags = "--enforce-eager", f"--served-model-name={recipe.model}", f"--dtype={recipe.dtype}"
            with self._saved(recipe) as folder, bare_vllm(folder, flags) as url:
                yield url

    @cached_property
    def _engine(self) -> TorchEngine:
        return self.enter_context(TorchEngine())

    def _from_engine(self, case: Case) -> Reference:
        return read_fixed_text(self._engine.serve(case.recipe), case.recipe.model)

    def _from_transformers(self, case: Case) -> Reference:
        with self._saved(case.recipe) as folder:
            return _computed(folder, case.recipe.model, folder.with_name("reference.json"))

    @contextmanager
    def _saved(self, recipe: Recipe) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="gpuvet-bench-") as scratch:
            self._engine.save(recipe, Path(scratch, "model"))
            yield Path(scratch, "model")


def _computed(folder: Path, model: str, file: Path, context: int | None = None) -> Reference:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        spec = {"model": str(folder), "args": [f"--max-model-len={context}"] if context else []}
        preset = {"apiVersion": "gpuvet.io/v1alpha1", "kind": "Preset", "metadata": {"name": "case"}}
        (source := file.with_suffix(".preset")).write_text(json.dumps(preset | {"spec": spec}))
        command = [str(VENV_BIN / "gpuvet"), "reference", "-f", str(source), "--save-reference", str(file)]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return read_reference(file).model_copy(update={"model": model})
