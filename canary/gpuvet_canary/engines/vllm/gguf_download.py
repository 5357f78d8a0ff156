"""A process that resolves one GGUF model and fetches it into the Hub's cache, with no deadline of its own.

It reads one line of JSON, and writes one: the changes to the spec, or a cause and a reason.
"""

import errno
import json
import os
import sys
from pathlib import Path

from gpuvet.base.background import start_thread
from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.base.schema import Json
from gpuvet.engines.flags import flags_of
from gpuvet.engines.tokenizer import tokenizer_source
from gpuvet.hub.reader import Reader, gguf_of, local_path, snapshot_folder, source_on_disk
from gpuvet.models.files import Files
from gpuvet.models.gguf import GgufLayout
from gpuvet.models.sources import LocalSource
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.causes import Cause, Undecided

_CONFIG_AND_TOKENIZER = (".json", ".model", ".tiktoken", ".txt", ".jinja", ".py")


def download_gguf(layout: GgufLayout, revision: str, *, with_config: bool, cache: str | None = None) -> Path:
    """The snapshot's folder. The files keep their names in it, by which the plugin finds the shards."""
    from huggingface_hub import constants

    files, revision = layout.files, layout.files.commit or revision
    if constants.HF_HUB_OFFLINE and (
        folder := snapshot_folder(Path(constants.HF_HUB_CACHE), files.name, revision)
    ):
        return folder
    for name in files.sizes:
        if with_config and name.endswith(_CONFIG_AND_TOKENIZER):
            _download(files, name, revision, cache)
    first, *_ = [_download(files, name, revision, cache) for name in layout.model.files]
    return first.parents[layout.model.files[0].count("/")]


def _download(files: Files, name: str, revision: str, cache: str | None) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(files.name, name, revision=revision, cache_dir=cache))
    except Exception as error:
        raise _explained(error, f"{name} of {files.name}") from None


def _explained(error: Exception, what: str) -> Undecided:
    """The error's own text is left out, since it may repeat the token."""
    statuses = {getattr(getattr(e, "response", None), "status_code", 0) for e in (error, error.__cause__)}
    if statuses & {401, 403}:
        reason = f"the Hub denied access to {what}; ask for access on its Hub page, and set HF_TOKEN"
        return Undecided(Cause.ACCESS_DENIED, reason)
    number = getattr(error, "errno", None)
    if number in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):
        return Undecided(
            Cause.DISK_FULL, f"the disk is too small for {what}", fix="mount a larger one at HF_HOME"
        )
    is_unwritable = number in (errno.EACCES, errno.EROFS)
    way_out = "set HF_HOME to a writable folder" if is_unwritable else "check the network and HF_ENDPOINT"
    return Undecided(Cause.DOWNLOAD_FAILED, f"cannot download {what} ({type(error).__name__})", fix=way_out)


def main() -> None:
    request = json.loads(sys.stdin.buffer.readline())
    start_thread("end with the parent", _end_with_the_parent)
    try:
        answer = fetch_gguf(PresetSpec.model_validate(request["spec"]), download=request["download"])
    except Undecided as error:
        answer = {"cause": error.cause, "reason": str(error)}
    except (BadInput, CouldNotTell) as error:
        cause = Cause.BAD_INPUT if isinstance(error, BadInput) else Cause.DOWNLOAD_FAILED
        answer = {"cause": cause, "reason": str(error)}
    sys.stdout.write(f"\n{json.dumps(answer)}\n")


def fetch_gguf(spec: PresetSpec, *, download: bool) -> Json:
    """The fields of `spec` that become paths. Without `download`, the files are only checked."""
    parts = gguf_of(source_on_disk(spec.model))
    if parts is None:
        return {}
    place, layout = parts[0], Reader(spec).gguf_layout(*parts)
    if gap := layout.gap():
        raise BadInput(gap)
    if not download:
        return {}
    # The plugin would look beside the weights, which may be in a subfolder, or at another commit.
    is_own = {
        "hf_config_path": layout.config_files is layout.files,
        "tokenizer": tokenizer_source(spec) == layout.files.name,
    }
    if isinstance(place, LocalSource):
        folder = local_path(place).absolute()
    else:
        cache = flags_of(spec).value("--download-dir")
        folder = download_gguf(layout, spec.revision or "main", with_config=any(is_own.values()), cache=cache)
    paths = {field: str(folder) for field, own in is_own.items() if own}
    return paths | {"model": str(folder / layout.model.files[0])}


def _end_with_the_parent() -> None:
    # Reading the descriptor takes no lock that the interpreter's exit would wait for.
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
