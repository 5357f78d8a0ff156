"""The edge that reads a checkpoint's metadata from a folder or the Hugging Face Hub.

`read_checkpoint` fetches no weights, writes nothing and always ends within DEADLINE seconds.
"""

from gpuvet.base.background import in_background
from gpuvet.base.errors import CouldNotTell
from gpuvet.hub.reader import Reader
from gpuvet.hub.repository import WITHOUT_READING
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec

DEADLINE = 25.0


def read_checkpoint(spec: PresetSpec, token: str | None = None, *, disk: bool = True) -> Checkpoint:
    """Without `token`: a literal HF_TOKEN in the Preset, else the one in the environment, else the login.

    With `disk`, a name that exists here is a path, as it is to vLLM. A caller whose disk is not the
    engine's turns that off, and then cannot tell for any path.
    """
    try:
        # A socket's timeout bounds neither a name lookup, nor a trickling reply, nor a hung mount.
        return in_background(Reader(spec, token, disk=disk).checkpoint).result(DEADLINE)
    except TimeoutError:
        raise CouldNotTell(
            f"reading {spec.model} took over {DEADLINE:g} s", fix=f"try again, {WITHOUT_READING}"
        ) from None
