"""What the fit needs to know about a checkpoint, summed up from its file list and its JSON files."""

import re
from datetime import datetime

from pydantic import Field

from gpuvet.base.errors import BadInput
from gpuvet.base.schema import Json, Model, mapping
from gpuvet.base.text import shorten
from gpuvet.models import gguf
from gpuvet.models.context import longest_context
from gpuvet.models.files import Files, has_weights, total_bytes, weights_bytes
from gpuvet.models.formats import FORMATS
from gpuvet.models.gguf import GgufLayout
from gpuvet.models.kv_cache import KvCache, kv_cache_of, positive
from gpuvet.models.quantization import formats_in, has_fine_scales, has_fp8_kv_cache, kv_cache_bits, method_in
from gpuvet.models.tables import Tables, tables_of

_DTYPES = {
    **dict.fromkeys(("bfloat16", "bf16"), "bfloat16"),
    **dict.fromkeys(("float16", "half", "fp16"), "float16"),
    **dict.fromkeys(("float32", "float", "fp32"), "float32"),
}
_CONFIG_NAMES = ("config.json", "params.json")
_INNER_CONFIGS = ("text_config", "llm_config", "language_config")
_MOST_FORMATS = 16
_LONGEST_NOTE = 400
_OWN_CONTEXT_FILES = ("params.json", "sentence_bert_config.json")
_QUANTIZATION_FILE = re.compile(r"[\w-]*quant[\w-]*\.json")
_READS_GGUF_ITSELF = ("flint",)


class Checkpoint(Model):
    """Small enough to keep in a Preset's status."""

    commit: str | None = Field(default=None, description="The Hub commit that was read.")
    committed_at: datetime | None = Field(default=None, description="When that commit was made.")
    model_type: str | None = Field(default=None, description="As config.json has it.")
    dtype: str | None = Field(default=None, description="bfloat16, float16 or float32.")
    formats: tuple[str, ...] = Field(
        default=(), description="How the weights are quantized; empty if they are not."
    )
    fine_scales: bool = Field(
        default=False, description="Weights have a scale for each channel, and activations for each token."
    )
    fp8_kv_cache: bool = Field(
        default=False, description="The checkpoint turns on an FP8 KV cache by itself."
    )
    weights_bytes: int | None = Field(
        default=None, description="The size of the files that vLLM loads, if known."
    )
    attention_heads: int | None = Field(default=None, description="Tensor parallelism must divide them.")
    dense: bool = Field(default=False, description="It is known to have no experts.")
    kv_cache: KvCache | None = Field(default=None, description="Absent for an unknown architecture.")
    longest_context: int | None = Field(default=None, description="The most that any engine accepts.")
    quant_method: str | None = Field(
        default=None, description="What a quantization flag must agree with; `none` for plain weights."
    )
    tables: Tables | None = Field(default=None, description="Weights that may stay in host memory.")
    architecture: str | None = Field(default=None, description="The first that config.json names.")
    transformers_version: str | None = Field(default=None, description="The one that wrote config.json.")
    notes: tuple[str, ...] = Field(default=(), description="What about its files may stop the engine.")


def dtype_named(value: object) -> str | None:
    return _DTYPES.get(value.lower().removeprefix("torch.")) if isinstance(value, str) else None


def summarise(files: Files, config_files: Files | None = None) -> Checkpoint:
    """`config_files` is where config.json is, if it is not beside the weights."""
    is_only_gguf = bool(gguf.models_among(files.sizes)) and not has_weights(files)
    place = config_files or files
    if is_only_gguf and not any(name in place.sizes for name in _CONFIG_NAMES):
        raise _needs_a_quant(files)
    config = _config(place)
    if is_only_gguf and config.get("model_type") not in _READS_GGUF_ITSELF:
        raise _needs_a_quant(files)
    levels = _levels(config)
    dtypes = (dtype_named(level.get(key)) for level in levels for key in ("dtype", "torch_dtype"))
    settings = _quantization_settings(levels, files)
    formats = formats_in(settings)
    if formats and any(level.get("expert_dtype") == "fp4" for level in levels):
        formats.add("fp4-experts")
    language, names = _language(config), {*files.sizes, *place.sizes}
    stored = {
        "longest_context": longest_context(language, levels)
        if names.isdisjoint(_OWN_CONTEXT_FILES)
        else None,
        "quant_method": _binding_method(config, settings, names),
        "tables": tables_of(language, method_in(settings)),
        "dtype": next(filter(None, dtypes), None),
        "formats": tuple(sorted(formats, key=lambda name: (name not in FORMATS, name))[:_MOST_FORMATS]),
        "fine_scales": has_fine_scales(settings),
        "fp8_kv_cache": has_fp8_kv_cache(settings),
        "weights_bytes": weights_bytes(files),
        "notes": _notes(_unnamed_model(config, place)),
    }
    return _architecture(config, files, kv_cache_bits(settings)).model_copy(update=stored)


def summarise_gguf(layout: GgufLayout) -> Checkpoint:
    """The config gives only the shape. Its dtype and quantization are those of the original weights."""
    place = layout.config_files
    config = place.read("config.json") if place and "config.json" in place.sizes else {}
    stored = {
        "dtype": "bfloat16" if layout.model.quant == "BF16" else None,
        "formats": ("gguf",),
        "weights_bytes": total_bytes(layout.files, set(layout.model.files)),
        "notes": _notes(layout.gap(), layout.wrong_choice()),
    }
    return _architecture(config, layout.files).model_copy(update=stored)


def _levels(config: Json) -> list[Json]:
    return [config, *(mapping(config.get(key)) for key in _INNER_CONFIGS)]


def _language(config: Json) -> Json:
    return {"model_type": config.get("model_type")} | next(filter(None, _levels(config)[1:]), config)


def _binding_method(config: Json, settings: Json, names: set[str]) -> str | None:
    """None where a side file may name another, or the architecture brings a loader of its own."""
    has_own_loader = str(config.get("model_type")).startswith("deepseek_v4")
    return None if has_own_loader or any(map(_QUANTIZATION_FILE.fullmatch, names)) else method_in(settings)


def _architecture(config: Json, files: Files, cache_bits: int = 16) -> Checkpoint:
    listed, language = config.get("architectures"), _language(config)
    cache = kv_cache_of(language, cache_bits)
    if cache and "sentence_bert_config.json" in files.sizes:
        # That file sets a context of its own, usually a shorter one.
        cache = cache.model_copy(update={"context": None})
    words = [str(language["model_type"]), *(key for key, value in language.items() if value)]
    return Checkpoint(
        commit=files.commit,
        committed_at=files.committed_at,
        model_type=_name(config.get("model_type")),
        architecture=_name(listed[0]) if isinstance(listed, list) and listed else None,
        transformers_version=_name(config.get("transformers_version")),
        attention_heads=positive(language.get("num_attention_heads")),
        dense=cache is not None and not any("expert" in word or "moe" in word for word in words),
        kv_cache=cache,
    )


def _name(value: object) -> str | None:
    return value if isinstance(value, str) and re.fullmatch(r"[\w.-]{1,60}", value, re.ASCII) else None


def _unnamed_model(config: Json, place: Files) -> str | None:
    if "config.json" not in place.sizes or config.get("model_type") or config.get("architectures"):
        return None
    return f"config.json of {place.name} names no model_type or architectures, so vLLM may not load it"


def _notes(*notes: str | None) -> tuple[str, ...]:
    return tuple(shorten(note, _LONGEST_NOTE) for note in notes if note)


def _needs_a_quant(files: Files) -> BadInput:
    return BadInput(
        f"{files.name} holds GGUF models ({gguf.choices(gguf.models_among(files.sizes))})",
        fix=f"name one as {files.name}:QUANT or {files.name}/FILE.gguf",
    )


def _config(files: Files) -> Json:
    name = next((name for name in _CONFIG_NAMES if name in files.sizes), None)
    if name is None:
        raise BadInput(
            f"{files.name} has no config.json", fix="give a checkpoint's own folder, or set hfConfigPath"
        )
    config = files.read(name)
    for level in (config, mapping(config.get("text_config"))):
        for key in ("quantization_config", "compression_config"):
            # Taking it for absent would pass a quantized checkpoint as a plain one.
            if level.get(key) and not isinstance(level[key], dict):
                raise BadInput(f"{name} of {files.name}: {key} should be a JSON object")
    return config


def _quantization_settings(levels: list[Json], files: Files) -> Json:
    """The first, in vLLM's order, that says how the weights are stored."""
    side_file = files.read("hf_quant_config.json") if "hf_quant_config.json" in files.sizes else {}
    candidates = [
        mapping(settings)
        for level in levels
        for settings in (level.get("quantization_config"), side_file, level.get("compression_config"))
    ]
    candidates.append(mapping(levels[0].get("quantization")))  # Mistral's params.json
    # A config.json may only name the tool, and leave the formats to the side file.
    known = [settings for settings in candidates if formats_in(settings) & FORMATS.keys()]
    return next(filter(None, known or candidates), {})
