"""Has vLLM's processes follow the switch. It imports nothing of vLLM, since the order of imports matters."""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

# Before each call of these methods, the switch is read.
_WATCHED = {
    "vllm.v1.worker.gpu_model_runner": ("GPUModelRunner", "execute_model", "engine"),
    "vllm.entrypoints.openai.completion.serving": ("OpenAIServingCompletion", "create_completion", "api"),
    "vllm.entrypoints.openai.chat_completion.serving": ("OpenAIServingChat", "create_chat_completion", "api"),
}


class _AfterImport:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not (watched := _WATCHED.pop(name, None)):
            return None
        spec: Any = importlib.util.find_spec(name)
        _WATCHED[name] = watched
        load = spec.loader.exec_module

        def load_and_watch(module: ModuleType) -> None:
            load(module)
            sys.path.append(str(Path(__file__).parents[2]))
            from lab.faulty_kernel.fp8 import multiply_without_onednn
            from lab.faulty_kernel.switch import follow_before

            owner, method, side = watched
            follow_before(getattr(module, owner), method, side)
            if side == "engine":
                multiply_without_onednn()

        spec.loader.exec_module = load_and_watch
        return spec  # type: ignore[no-any-return]


sys.meta_path.insert(0, _AfterImport())
