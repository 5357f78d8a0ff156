"""What a guard is told about its engine: the flags that bear on the probes, and a Preset's questions."""

import json
import re
from collections.abc import Sequence

from gpuvet.base.errors import BadInput
from gpuvet.objects.labels import PRESET_PREFIX
from gpuvet.objects.preset import Preset
from gpuvet.objects.selectors import has_labels, read_affinity
from gpuvet.records import guard
from gpuvet.stacks.serving import Serving
from gpuvet.stacks.shell import UNKNOWN
from gpuvet.stacks.templates import Template, labels_of

# A list of what is wanted, so that no flag with a secret is ever copied.
_BEARING = re.compile(
    r"--(served-model-name|dtype|quantization|kv-cache-dtype|kv-sharing-fast-prefill|max-model-len"
    r"|max-logprobs|logprobs-mode|(no-)?enable-prefix-caching|enable-auto-tool-choice"
    r"|(tool-call|reasoning)-parser|hf-overrides(\..*)?|rope-(scaling|theta|parameters)(\..*)?"
    r"|data-parallel-(size|size-local|rank|start-rank|external-lb|hybrid-lb))"
)
_MOST_BYTES = 2**17 - len(f"{guard.SPEC_VARIABLE}=\0")
"""Linux starts no program with a longer variable."""


def presets_for(template: Template, engine: Serving, presets: Sequence[Preset]) -> list[Preset]:
    """Those with the best claim to this workload: by its pods, then by its placement, then by its model."""
    labels = labels_of(template)
    placed = {*template.spec["nodeSelector"].text_map(), *read_affinity(template.spec["affinity"]).keys()}
    namespace = template.owner.namespace
    selecting = [
        preset
        for preset in presets
        if (wanted := preset.spec.serving_pods.match_labels)
        and has_labels(labels, wanted)
        and (not namespace or preset.spec.namespace in ("", namespace))
    ]
    awaited = [preset for preset in presets if PRESET_PREFIX + preset.name in placed]
    model = engine.model.removeprefix("hf://")
    alike = [preset for preset in presets if preset.spec.model.removeprefix("hf://") == model]
    best: list[Preset] = []
    for claim in (selecting, awaited, alike):
        best = [preset for preset in claim if not best or preset in best] or best
    return best


def spec_text(engine: Serving, preset: Preset | None) -> str | None:
    """None where there is nothing to tell, not even the model."""
    if not (model := engine.model or (preset.spec.model if preset else "")):
        return None
    args = [
        word
        for name, values in engine.flags.as_dict().items()
        if _BEARING.fullmatch(name) and not re.search(rf"\$\(|\{{\{{|{UNKNOWN}", " ".join(values))
        # A key within a JSON flag keeps its underscores.
        for flag, dot, key in [name.partition(".")]
        for word in (flag + dot + key.replace("-", "_"), *values)
    ]
    spec = {"model": model} | ({"args": args} if args else {})
    if preset:
        asked = {"prompts", "reference", "tolerance"}
        spec |= preset.spec.model_dump(mode="json", by_alias=True, include=asked, exclude_defaults=True)
    # The kubelet would expand $(NAME) and halve $$.
    text = json.dumps(spec, separators=(",", ":"), ensure_ascii=False).replace("$", "\\u0024")
    if (size := len(text.encode())) > _MOST_BYTES:
        raise BadInput(
            f"{engine.container.source}: its prompts, reference and flags take {size:,} bytes, "
            f"and a container's variable holds {_MOST_BYTES:,}",
            fix="shorten the Preset's prompts",
        )
    return text
