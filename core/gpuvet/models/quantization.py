"""Recognising the formats of `gpuvet.models.formats` in what each quantization tool writes.

Configs come from strangers, so no value is trusted to have its usual type.
"""

import re

from gpuvet.base.schema import Json, mapping
from gpuvet.engines.loaders import UNQUANTIZED
from gpuvet.models.formats import FORMATS

_METHODS = {method: name for name, known in FORMATS.items() for method in known.methods}
_PACKINGS = {packing: name for name, known in FORMATS.items() for packing in known.packings}
# The scheme names of ModelOpt and compressed-tensors. The first pattern that matches decides.
_SCHEMES = (
    (r"w4a16_mxfp4|mxfp4_?a16", "mxfp4-weight-only"),
    (r"w4a16_nvfp4|nvfp4_?a16", "nvfp4-weight-only"),
    (r"mxfp4", "mxfp4"),
    (r"fp4", "nvfp4"),
    (r"mxfp8(?!_?a16)", "mxfp8"),
    (r"w4a8_awq|w4afp8", "int4-fp8"),
    (r"fp8_(pb|block)", "fp8-block"),
    (r"fp8", "fp8"),
    (r"w8a8|^int8(_sq)?$", "int8-w8a8"),
    (r"int[48]|w\da\d", "int-weight-only"),
)

_MX_GROUP_SIZE = 32


def format_of_method(method: str) -> str:
    """The format of a `quant_method` or a `--quantization` flag; its own name where it is not known."""
    return _METHODS.get(_word(method), _word(method))


def method_in(settings: Json) -> str | None:
    """The method that picks an engine's loader. None where ModelOpt's own keys may overrule it."""
    if not settings:
        return UNQUANTIZED
    is_modelopt = any(key in settings for key in ("producer", "quant_algo", "quantization"))
    return None if is_modelopt else _word(settings.get("quant_method")) or None


def formats_in(settings: Json) -> set[str]:
    """The formats that one `quantization_config` or `hf_quant_config.json` describes."""
    settings = _unwrapped(settings)
    layers = mapping(settings.get("quantized_layers")).values()
    groups = mapping(settings.get("config_groups")).items()
    return (
        _present({_of_scheme(mapping(layer).get("quant_algo")) for layer in layers})
        or _present({_of_group(name, group) for name, group in groups})
        or _present({_of_scheme(settings.get("quant_algo"))})
        or _of_quark(settings)
        or _present({_PACKINGS.get(_word(settings.get("format")), "")})
        or _present({_of_method(settings)})
    )


def has_fine_scales(settings: Json) -> bool:
    """Whether every quantized layer has a scale for each channel, and one for each token as it comes."""
    groups = [mapping(group) for group in mapping(_unwrapped(settings).get("config_groups")).values()]
    return bool(groups) and all(
        mapping(group.get("weights")).get("strategy") == "channel"
        and (not (inputs := mapping(group.get("input_activations"))) or inputs.get("strategy") == "token")
        for group in groups
    )


def has_fp8_kv_cache(settings: Json) -> bool:
    scheme = _cache_scheme(settings)
    if isinstance(scheme, dict):
        return _word(scheme.get("type")) == "float" and _bits(scheme.get("num_bits")) == 8
    return "fp8" in _word(scheme)


def kv_cache_bits(settings: Json) -> int:
    """The fewest that the checkpoint may make vLLM use, unasked."""
    if has_fp8_kv_cache(settings):
        return 8
    scheme = _cache_scheme(settings)
    return 4 if scheme and _word(scheme) != "none" else 16


def _cache_scheme(settings: Json) -> object:
    settings = _unwrapped(settings)
    return settings.get("kv_cache_scheme") or settings.get("kv_cache_quant_algo")


def _unwrapped(settings: Json) -> Json:
    return settings | mapping(settings.get("quantization"))


def _of_scheme(scheme: object) -> str:
    name = _word(scheme)
    if name in ("none", "unquantized"):
        return ""
    return next((found for pattern, found in _SCHEMES if re.search(pattern, name)), name)


def _of_group(name: str, group: object) -> str:
    if isinstance(group, list):
        return _of_scheme(name)
    weights, inputs = (mapping(mapping(group).get(key)) for key in ("weights", "input_activations"))
    if not weights:
        return ""
    quantized_inputs = bool(inputs) and _bits(inputs.get("num_bits")) < 16
    bits = _bits(weights.get("num_bits"))
    if _word(weights.get("type")) == "float":
        if bits == 8 and weights.get("block_structure"):
            return "fp8-block"
        return _of_floats(bits, weights.get("group_size") == _MX_GROUP_SIZE, quantized_inputs)
    if quantized_inputs and _word(inputs.get("type")) == "float":
        return "int4-fp8"
    return "int8-w8a8" if quantized_inputs and bits == 8 else "int-weight-only"


def _of_floats(bits: int, microscaled: bool, quantized_inputs: bool) -> str:
    if bits == 4:
        name = "mxfp4" if microscaled else "nvfp4"
        return name if quantized_inputs else f"{name}-weight-only"
    if bits == 8:
        return "mxfp8" if microscaled and quantized_inputs else "fp8"
    return "" if bits >= 16 else f"fp{bits}"


def _of_quark(settings: Json) -> set[str]:
    found = set()
    for layer in (settings.get("global_quant_config"), *mapping(settings.get("layer_quant_config")).values()):
        weight, quantized_inputs = mapping(mapping(layer).get("weight")), mapping(layer).get("input_tensors")
        if match := re.match(r"fp(\d)(?!\d)", _word(weight.get("dtype"))):
            microscaled = weight.get("group_size") == _MX_GROUP_SIZE
            found.add(_of_floats(int(match[1]), microscaled, bool(quantized_inputs)))
    return found


def _of_method(settings: Json) -> str:
    method = _word(settings.get("quant_method"))
    if method in ("auto_round", "inc"):
        return _of_auto_round(settings)
    if method == "torchao" and "float8" in str(settings.get("quant_type")).lower():
        return "fp8"
    if "gptq" in method and settings.get("desc_act") is True and settings.get("group_size") != -1:
        return "gptq-act-order"
    if settings.get("load_in_4bit") or settings.get("load_in_8bit"):
        return "bitsandbytes"
    found = format_of_method(method) or _of_scheme(settings.get("qformat_weight"))
    return "fp8-block" if found == "fp8" and settings.get("weight_block_size") else found


def _of_auto_round(settings: Json) -> str:
    kind = _word(settings.get("data_type"))
    if "fp" not in kind:
        return "int-weight-only"
    quantized_inputs = _bits(settings.get("act_bits"), 16) < 16
    return _of_floats(_bits(settings.get("bits")), kind.startswith("mx"), quantized_inputs)


def _present(names: set[str]) -> set[str]:
    return names - {""}


def _word(value: object) -> str:
    """Lower case, short and harmless, since an unknown name is stored and shown."""
    return re.sub(r"[^a-z0-9]", "_", value.strip()[:40].lower()) if isinstance(value, str) else ""


def _bits(value: object, default: int = 8) -> int:
    match = re.fullmatch(r"([0-9]{1,2})(\.0)?", str(value))
    return int(match[1]) if match else default
