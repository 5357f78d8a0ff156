"""Where the engine takes its tokenizer and its config.json from, when a Preset has both fields and flags.

A field wins, since the canary passes it after the Preset's flags and the last counts. Where a function
takes `flags`, they stand in for the Preset's own, for a caller that has also read the --config file.
"""

from gpuvet.engines.flags import DIALECTS, Flags, flags_of
from gpuvet.objects.preset import PresetSpec


def fields_as_flags(spec: PresetSpec) -> dict[str, str]:
    names = DIALECTS[spec.engine].names
    fields = {names.tokenizer: spec.tokenizer, names.config_source: spec.hf_config_path}
    return {flag: value for flag, value in fields.items() if flag and value}


def tokenizer_source(spec: PresetSpec, flags: Flags | None = None) -> str:
    """Empty where none is named."""
    return spec.tokenizer or (flags or flags_of(spec)).facts.tokenizer or ""


def tokenizer_revision(spec: PresetSpec, flags: Flags) -> str | None:
    """None where it is that of the weights. `spec.revision` is not looked for in another repository."""
    if own := flags.facts.tokenizer_revision:
        return own
    if is_other_repository(tokenizer_source(spec, flags), spec):
        return flags.facts.revision or "main"
    return None


def config_source(spec: PresetSpec, flags: Flags | None = None, *, gguf: bool) -> str:
    """Empty where config.json is beside the weights. For GGUF, the plugin also looks in the tokenizer's."""
    tokenizer = tokenizer_source(spec, flags)
    fallback = tokenizer if gguf and not tokenizer.endswith(".gguf") else ""
    return spec.hf_config_path or (flags or flags_of(spec)).facts.config_source or fallback


def is_other_repository(name: str, spec: PresetSpec) -> bool:
    own = spec.model.partition(":")[0]
    return bool(name) and name != own and not name.startswith(("/", "."))
