"""Scores a text with transformers on the CPU, so that a reference owes nothing to vLLM or to a GPU.

It runs as a program under whichever Python has torch, so it imports nothing of gpuvet's. Standard input
holds the arguments of `score` as JSON; the one argument names the file that gets the result or the error.
"""

import json
import sys
from pathlib import Path
from typing import Any

_WAY_OUT = "use `gpuvet canary --save-reference` on a node that you trust"


def score(
    text: str,
    cuts: list[int],
    request: str,
    dtype: str,
    model: dict[str, Any],
    config: dict[str, Any],
    tokenizer: dict[str, Any],
) -> Any:
    """Scores `text` bare, with each cut, and as a reply. The last three are for `from_pretrained`."""
    import torch
    import transformers

    encoder = transformers.AutoTokenizer.from_pretrained(**tokenizer)
    # vLLM adds the tokenizer's special tokens to a completion's prompt, as this does.
    tokens = encoder.encode(text)
    if len(tokens) < max(cuts) + 2:
        raise ValueError("it has no usable tokenizer; set `tokenizer` in a Preset")
    network = _load(model, transformers.AutoConfig.from_pretrained(**config), getattr(torch, dtype))
    reply, opening = encoder.encode(text, add_special_tokens=False), _chat_opening(encoder, request)
    return {
        "tokens": tokens[1:],
        "logprobs": _logprobs(network, tokens),
        "readings": [_logprobs(network, tokens[:1] + tokens[1 + cut :]) for cut in cuts],
        "inChat": _logprobs(network, opening + reply)[-len(reply) :] if opening else None,
        "madeWith": f"transformers {transformers.__version__} on the CPU, in {dtype}",
    }


def _chat_opening(encoder: Any, request: str) -> list[int]:
    try:
        prompt = encoder.apply_chat_template(
            [{"role": "user", "content": request}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
    except Exception:
        # There may be no template, and one is a program that can raise anything.
        return []
    return list(encoder.encode(prompt, add_special_tokens=False))


def _logprobs(network: Any, tokens: list[int]) -> Any:
    import torch

    with torch.inference_mode():
        logits = network(input_ids=torch.tensor([tokens]), use_cache=False).logits[0, :-1]
        return logits.float().log_softmax(-1)[range(len(logits)), tokens[1:]].tolist()


def _load(model: dict[str, Any], config: Any, dtype: Any) -> Any:
    import transformers

    quantization = getattr(config, "quantization_config", None) or {}
    method = quantization.get("quant_method")
    if method in ("compressed-tensors", "fp8", "mxfp4"):
        quantization["dequantize"] = True
    is_text_model = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or hasattr(config, "auto_map")
    has_vision = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if not is_text_model and not has_vision:
        raise ValueError(f"a model of type {config.model_type} does not predict text")
    loader = transformers.AutoModelForImageTextToText if has_vision else transformers.AutoModelForCausalLM
    try:
        network, report = loader.from_pretrained(
            **model, config=config, dtype=dtype, output_loading_info=True
        )
    except (ImportError, NotImplementedError, RuntimeError, ValueError) as error:
        if method:
            raise ValueError(f"its {method} weights did not load ({error!s:.300}); {_WAY_OUT}") from None
        raise
    # transformers fills missing weights at random and drops scales that it does not know, and only warns.
    dropped = [
        name for name in report["unexpected_keys"] if name.endswith(("weight_scale", "weight_scale_inv"))
    ]
    if unread := sorted([*report["missing_keys"], *dropped]):
        raise ValueError(f"{len(unread)} tensors did not load, such as {unread[0]}; {_WAY_OUT}")
    return network


def main() -> None:
    try:
        result = score(**json.load(sys.stdin))
    except Exception as error:
        result = {"error": " ".join(str(error).split()) or type(error).__name__}
    Path(sys.argv[1]).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
