"""Building a model on the meta device, and giving it weights that stay on disk."""

import math
from collections import defaultdict
from functools import partial
from typing import Any

import torch
import transformers
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from .files import UnreadableError, read_json, stored_tensors
from .matching import CONVERTS, sources_of
from .on_disk import OnDisk
from .passes import CHUNK_TOKENS
from .unpacking import scheme_of, weights_of


def open_network(loader: Any, model: dict[str, Any], config: Any, dtype: Any) -> Any:
    """None where its files or their format are left to transformers, which loads a model whole."""
    settings = _quantization(model, config)
    if (scheme := scheme_of(settings)) is None:
        if settings.get("quant_method") not in transformers.quantizers.auto.AUTO_QUANTIZER_MAPPING:
            named = settings.get("quantization", settings).get("quant_algo") or settings.get("quant_method")
            raise UnreadableError(f"its weights are quantized as {named or 'an unnamed format'}")
        return None
    if not (tensors := stored_tensors(model)):
        return None
    network = _skeleton(
        partial(loader.from_config, config, trust_remote_code=model["trust_remote_code"]), dtype
    )
    _attach(network, sources_of(network, list(weights_of(tensors, scheme))))
    for module in network.modules():
        if type(module).__name__.endswith("MLP") and not hasattr(module, "experts"):
            module.forward = partial(_by_rows, module.forward)
    transformers.AttentionInterface.register("sdpa", _by_heads)
    return network


def _quantization(model: dict[str, Any], config: Any) -> dict[str, Any]:
    """ModelOpt may keep its settings in a file of their own."""
    levels = (config, config.get_text_config())
    found = (
        getattr(one, key, None) for one in levels for key in ("quantization_config", "compression_config")
    )
    settings = dict(next(filter(None, found), {}))
    if str(settings.get("quant_method", "modelopt")).startswith("modelopt"):
        settings |= read_json(model, "hf_quant_config.json")
    is_modelopt = "quant_algo" in settings.get("quantization", settings)
    return {"quant_method": "modelopt", **settings} if is_modelopt else settings


def _skeleton(build: Any, dtype: Any) -> Any:
    """Its parameters hold nothing. The buffers that no checkpoint stores, as RoPE's frequencies, are real."""
    if CONVERTS:
        with torch.device("meta"):
            network = build(dtype=dtype)
        for name, buffer in list(network.named_non_persistent_buffers()):
            # One that the model's code never fills must spoil the scores, and not merely change them.
            unset = math.nan if buffer.is_floating_point() else 0
            _put(network, name, torch.full_like(buffer, unset, device="cpu"))
        for module in network.modules():
            module._is_hf_initialized = False
        network.initialize_weights()
        # The other implementations take all of a layer's experts at once.
        if hasattr(network, "set_experts_implementation"):
            network.set_experts_implementation("eager")
    else:

        def emptied(_module: Any, _name: str, parameter: Any) -> Any:
            return parameter if parameter.is_meta else torch.nn.Parameter(parameter.to("meta"), False)

        with torch.nn.modules.module.register_module_parameter_registration_hook(emptied):
            network = build(torch_dtype=dtype)
    network.tie_weights()
    return network.eval()


def _attach(network: Any, sources: dict[str, Any]) -> None:
    wanted = network.state_dict(keep_vars=True)
    tied = defaultdict(list)
    for name, empty in wanted.items():
        tied[id(empty)].append(name)
    if missing := [names[0] for names in tied.values() if sources.keys().isdisjoint(names)]:
        raise UnreadableError(f"its files lack {len(missing)} of its tensors, such as {missing[0]}")
    for names in tied.values():
        source, empty = next(sources[name] for name in names if name in sources), wanted[names[0]]
        if source.shape != empty.shape:
            shapes = f"{list(source.shape)} in its files, and {list(empty.shape)} by its config"
            raise UnreadableError(f"{source.name} has the shape {shapes}")
        tensor = OnDisk(source, empty.dtype) if empty.dim() > 1 else source.whole().to(empty.dtype)
        for name in names:
            _put(network, name, tensor)


def _put(network: Any, name: str, tensor: Any) -> None:
    owner, _, leaf = name.rpartition(".")
    module = network.get_submodule(owner)
    (module._parameters if leaf in module._parameters else module._buffers)[leaf] = tensor


def _by_rows(forward: Any, *args: Any, **kwargs: Any) -> Any:
    """A feed-forward block is several times as wide as the model, so it takes a few readings at a time."""
    if kwargs or len(args) != 1 or args[0].dim() != 3:
        return forward(*args, **kwargs)
    outputs = [forward(rows) for rows in args[0].split(max(1, CHUNK_TOKENS // args[0].shape[1]))]
    if len(outputs) == 1:
        return outputs[0]
    return torch.cat(outputs) if torch.is_tensor(outputs[0]) else forward(*args)


def _by_heads(module: Any, query: Any, key: Any, value: Any, attention_mask: Any, **kwargs: Any) -> Any:
    """With a mask, transformers copies the keys and values for every head that shares them."""
    mask = attention_mask
    if mask is None or mask.shape[1] != 1 or kwargs.get("position_bias") is not None:
        return sdpa_attention_forward(module, query, key, value, mask, **kwargs)
    groups = zip(query.chunk(key.shape[1], 1), key.split(1, 1), value.split(1, 1), strict=True)
    return torch.cat([sdpa_attention_forward(module, *group, mask, **kwargs)[0] for group in groups], 2), None
