"""Where `make setup` puts what the lab runs."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV_BIN = ROOT / ".venv" / "bin"
TOOLS = ROOT / ".tools"
TOOLS_BIN = TOOLS / "bin"
VLLM_BIN = TOOLS / "vllm" / "bin"
SGLANG_BIN = TOOLS / "sglang" / "bin"
GGUF_PLUGIN = TOOLS / "gguf"
NVML_LIBRARY = TOOLS / "nvml" / "libnvidia-ml.so.1"


def installed(path: Path) -> Path:
    """Return the path, or say how to get it."""
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing. Run `make setup`.")
    return path
