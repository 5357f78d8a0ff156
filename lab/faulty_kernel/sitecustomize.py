"""On real vLLM's PYTHONPATH, it makes a kernel go wrong once the file named by LAB_FAULT_SWITCH exists."""

import os
import sys
import threading
import time
from pathlib import Path

_MODEL = "vllm.model_executor.models.llama"


def _go_wrong_on_request() -> None:
    while not (Path(os.environ["LAB_FAULT_SWITCH"]).exists() and _MODEL in sys.modules):
        time.sleep(0.2)
    layer = sys.modules[_MODEL].LlamaMLP
    sound = layer.forward
    layer.forward = lambda self, hidden: sound(self, hidden).flip(-1)


def _watch() -> None:
    threading.Thread(target=_go_wrong_on_request, daemon=True).start()


_watch()
os.register_at_fork(after_in_child=_watch)
