"""The reference of `referenceFrom: cpu`: what it depends on, how it leaves its Job, and how it is kept."""

import base64
import json
import zlib
from datetime import datetime

from pydantic import Field

from gpuvet.base.errors import BadInput, CouldNotTell
from gpuvet.base.schema import Json, Model, mapping
from gpuvet.engines.flags import flags_of
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.binding import digest
from gpuvet.records.report import JobRef

FLAG = "--make-reference"
"""Tells a canary's container to compute a reference, and to start no engine."""

_MESSAGE_BYTES = 4096
_MOST_BYTES = 2**14
"""Unpacked. The Job may have run the model's own code, so its message is not trusted to be small."""
_WHERE_THE_HUB_IS = ("HF_ENDPOINT", "HF_HOME", "HF_HUB_CACHE")


class KeptReference(Model):
    basis: str = Field(description="A hash of the weights, their commit and the flags that change it.")
    content: str = Field(description="The same JSON as a --save-reference file holds.")

    def read(self) -> Json:
        """Empty where someone has spoiled it, so that it is computed again."""
        try:
            return mapping(json.loads(self.content))
        except (ValueError, RecursionError):
            return {}


class ReferenceFailure(Model):
    cause: str = Field(description="One word for what went wrong.")
    reason: str = Field(description="The same, as a sentence.")
    errors: int = Field(description="How many Jobs in a row have failed.")
    retry_at: datetime = Field(description="When it is tried again.")


class ReferenceJob(Model):
    """The work on a reference that a Preset still lacks."""

    basis: str = Field(description="A hash of what the reference is made from.")
    asked: str = Field(description="A hash of the Preset and its recheck, as they were for the last Job.")
    job: JobRef | None = Field(default=None, description="The one Job whose result will be believed.")
    pod: str | None = Field(default=None, description="The Job's pod.")
    running: bool = Field(default=False, description="Whether that pod has started.")
    failure: ReferenceFailure | None = Field(default=None, description="It stays during the retry.")


def basis_of(spec: PresetSpec, weights: str, commit: str | None, request: str) -> str:
    """What no commit pins may have changed in place, and a recheck is how an operator says so."""
    facts = flags_of(spec).facts
    files = [spec.tokenizer, spec.hf_config_path, facts.tokenizer, facts.config_source]
    files += [facts.chat_template, facts.settings_file]
    bearing: list[object] = [
        *files,
        facts.revision,
        facts.tokenizer_revision,
        facts.trusts_remote_code,
        spec.engine,
    ]
    bearing += [facts.context_tokens, facts.chat_settings, facts.quantization, dict(facts.rewrites)]
    is_pinned = commit and not any(files)
    hub = {one.name: one.to_json() for one in spec.env if one.name in _WHERE_THE_HUB_IS}
    return digest([weights, commit or [spec.revision, hub], bearing, "" if is_pinned else request])


def check_has_reference(spec: PresetSpec) -> None:
    if spec.reference_from == "cpu":
        raise BadInput(
            "the Preset has `referenceFrom: cpu`, and no reference has been computed for it as it is",
            fix="give it with its status, from `kubectl get preset NAME -o yaml`, "
            "or make one with `gpuvet reference -f` and give it with --reference",
        )


def message_with(reference: Json) -> str:
    """A termination message that also reads as a canary's pass. As plain JSON, a reference would not fit."""
    packed = base64.b85encode(zlib.compress(_as_text(reference).encode(), 9)).decode()
    message = json.dumps({"verdict": "pass", "reason": "it made a reference", "reference": packed})
    if len(message) > _MESSAGE_BYTES:
        raise CouldNotTell(
            f"its reference takes {len(message):,} bytes, and a pod can report {_MESSAGE_BYTES:,}",
            fix="make one with `gpuvet reference`, and pin it in spec.reference",
        )
    return message


def content_of(message: str, model: str) -> str | None:
    """None where it holds no reference. `model` is added, since the Job knew a volume only by its path."""
    try:
        packed = base64.b85decode(json.loads(message)["reference"])
        reference = mapping(json.loads(zlib.decompressobj().decompress(packed, _MOST_BYTES)))
    except (KeyError, TypeError, ValueError, RecursionError, zlib.error):
        return None
    return _as_text(reference | {"servedName": model}) if reference.get("logprobs") else None


def _as_text(reference: Json) -> str:
    # It may become a container's variable, in which the kubelet expands $(NAME).
    return json.dumps(reference, separators=(",", ":")).replace("$", "\\u0024")
