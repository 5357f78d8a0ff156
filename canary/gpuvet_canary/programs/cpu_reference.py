"""Scores a text with transformers on the CPU, so that a reference owes nothing to vLLM or to a GPU.

It runs as a program under whichever Python has torch, so it imports nothing of gpuvet's. Standard input
holds the arguments of `score` as JSON; the one argument names the file that gets the result or the error.
Standard output says how far it has come.
"""

import importlib
import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

_WORST_TOKEN_NATS = 20


def score(
    text: str,
    cuts: list[int],
    request: str,
    dtype: str,
    model: dict[str, Any],
    config: dict[str, Any],
    tokenizer: dict[str, Any],
    *,
    chat: dict[str, Any] | None = None,
    fluent: float = 0,
    question: str = "",
    replies: Sequence[str] = (),
    far: dict[str, Any] | None = None,
    rope: dict[str, Any] | None = None,
) -> Any:
    """Scores `text` bare and with each cut. `model`, `config` and `tokenizer` are for `from_pretrained`.

    Where that costs over `fluent` nats, it is also scored as the reply to `request`, with `chat` passed to
    the template. `replies` are right answers to `question`, and `far` describes the long prompt. `rope` is
    for `_fix_long_rope`.
    """
    import torch
    import transformers

    passes = _layerwise("passes")
    encoder = transformers.AutoTokenizer.from_pretrained(**tokenizer)
    # vLLM adds the tokenizer's special tokens to a completion's prompt, as this does.
    tokens = encoder.encode(text)
    if len(tokens) < max(cuts) + 2:
        raise ValueError("it has no usable tokenizer; set `tokenizer` in a Preset")
    settings = transformers.AutoConfig.from_pretrained(**config)
    if rope:
        _fix_long_rope(settings.get_text_config(), **rope)
    _say("opening the checkpoint, which is downloaded if need be")
    network = _open(model, settings, getattr(torch, dtype))
    encode = partial(encoder.encode, add_special_tokens=False)
    template = _layerwise("files").read_json(tokenizer, "chat_template.json") | (chat or {})

    bare = [passes.ScoredText(tokens[:1] + tokens[1 + cut :], len(tokens) - 1 - cut) for cut in (0, *cuts)]
    asked = _chat_opening(encoder, question, template) if replies else []
    # The last token only holds the place of whichever one ends a reply.
    forced = [passes.ScoredText([*asked, *one, 0], len(one) + 1) for one in map(encode, replies) if asked]
    _say("reading the fixed text")
    passes.read_together(network, bare + forced)
    ends = _end_tokens(encoder, model, network.config)
    result = {
        "tokens": tokens[1:],
        "logprobs": bare[0].logprobs,
        "readings": [one.logprobs for one in bare[1:]],
        "inChat": None,
        "answers": any(
            r.likeliest[:-1] == r.tokens[len(asked) : -1] and r.likeliest[-1] in ends for r in forced
        ),
        "madeWith": f"transformers {transformers.__version__} on the CPU, in {dtype}",
    }

    frame: list[int] = []
    if _nats(bare[0].logprobs) > fluent and (opening := _chat_opening(encoder, request, template)):
        reply = encode(text)
        framed = [passes.ScoredText(opening + reply[cut:], len(tokens) - 1 - cut) for cut in (0, *cuts)]
        _say("reading it again as a reply in the chat template")
        passes.read_together(network, framed)
        result |= {"inChat": framed[0].logprobs, "chatReadings": [one.logprobs for one in framed[1:]]}
        frame = opening if _nats(framed[0].logprobs) < _nats(bare[0].logprobs) else []
    if far:
        result |= _recall(
            network, partial(encoder.encode, add_special_tokens=not frame), frame, tokens, **far
        )
    return result


def _say(line: str) -> None:
    print(line, flush=True)


def _fix_long_rope(config: Any, context: int | None) -> None:
    """transformers picks LongRoPE's factors by each prompt's length, and vLLM once, by the served context."""
    rope = getattr(config, "rope_scaling", None) or {}
    if "long_factor" not in rope:
        return
    stated: Any = getattr(config, "original_max_position_embeddings", None)
    served = context or stated or config.max_position_embeddings
    used = "long" if served > rope.get("original_max_position_embeddings", stated) else "short"
    for name in ("factor", "mscale"):
        if f"{used}_{name}" in rope:
            rope[f"long_{name}"] = rope[f"short_{name}"] = rope[f"{used}_{name}"]


def _layerwise(name: str) -> Any:
    """Imported by the folder's own name, since gpuvet's packages may not be installed for this Python."""
    if (folder := str(Path(__file__).parent)) not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(f"layerwise.{name}")


def _nats(logprobs: Sequence[float]) -> float:
    return round(fmean(min(-logprob, _WORST_TOKEN_NATS) for logprob in logprobs), 2)


def _chat_opening(encoder: Any, request: str, template: dict[str, Any]) -> list[int]:
    options = template | {"enable_thinking": False, "thinking": False, "add_generation_prompt": True}
    # The template of a model with vision may take only a list of parts.
    for content in (request, [{"type": "text", "text": request}]):
        try:
            prompt = encoder.apply_chat_template(
                [{"role": "user", "content": content}], tokenize=False, **options
            )
        except Exception:
            # There may be no template, and one is a program that can raise anything.
            continue
        if request in prompt:
            return list(encoder.encode(prompt, add_special_tokens=False))
    return []


def _end_tokens(encoder: Any, model: dict[str, Any], config: Any) -> set[int]:
    generation = _layerwise("files").read_json(model, "generation_config.json")
    named = generation.get("eos_token_id", getattr(config.get_text_config(), "eos_token_id", None))
    return {encoder.eos_token_id, *(named if isinstance(named, list) else [named])}


def _recall(
    network: Any,
    encode: Callable[[str], list[int]],
    frame: list[int],
    fixed: list[int],
    *,
    filler: str,
    layouts: list[tuple[int, list[tuple[tuple[int, int], int, int]]]],
    scored: int,
) -> dict[str, Any]:
    """`layouts` has the copies of `judge.far_text` for each context. The longest allowed one is taken."""
    allowed = getattr(network.config.get_text_config(), "max_position_embeddings", None) or sys.maxsize
    _, copies = max((layout for layout in layouts if layout[0] <= allowed), default=(0, []))
    tokens, ends = frame + encode(filler), {}
    for passage, first_at, end in copies:
        copied = fixed[slice(*passage)]
        first, second = len(frame) + first_at, end - len(copied)
        if len(copied) > scored and first + len(copied) < second and end <= len(tokens):
            tokens[first : first + len(copied)] = tokens[second:end] = copied
            ends[second - first] = end
    if not ends:
        return {"noRecall": "the context is too small for it"}
    passes = _layerwise("passes")
    start, stop = min(ends.values()) - scored, max(ends.values())
    reading = passes.ScoredText(tokens[:stop], stop - start)
    try:
        passes.read_long(network, reading, lambda done: _say(f"read {done:,} of {stop:,} tokens for recall"))
    except Exception as error:
        # The other readings make a reference without it, and they may have taken an hour.
        return {"noRecall": _one_line(error)}
    return {"copies": [(far, reading.logprobs[: end - start][-scored:]) for far, end in ends.items()]}


def _open(model: dict[str, Any], config: Any, dtype: Any) -> Any:
    import transformers

    is_text_model = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or hasattr(config, "auto_map")
    has_vision = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if not is_text_model and not has_vision:
        raise ValueError(f"a model of type {config.model_type} does not predict text")
    loader = transformers.AutoModelForImageTextToText if has_vision else transformers.AutoModelForCausalLM
    network = _layerwise("network").open_network(loader, model, config, dtype)
    return _load_whole(loader, model, config, dtype) if network is None else network


def _load_whole(loader: Any, model: dict[str, Any], config: Any, dtype: Any) -> Any:
    _say(f"it cannot be read in pieces, and is loaded whole, at {dtype.itemsize} bytes a weight")
    quantization = getattr(config, "quantization_config", None) or {}
    method = quantization.get("quant_method")
    if method in ("compressed-tensors", "fp8", "mxfp4"):
        quantization["dequantize"] = True
    try:
        network, report = loader.from_pretrained(
            **model, config=config, dtype=dtype, output_loading_info=True
        )
    except (ImportError, NotImplementedError, RuntimeError, ValueError) as error:
        if method:
            raise ValueError(f"its {method} weights did not load ({error!s:.300})") from None
        raise
    # transformers fills missing weights at random and drops scales that it does not know, and only warns.
    dropped = [
        name for name in report["unexpected_keys"] if name.endswith(("weight_scale", "weight_scale_inv"))
    ]
    if unread := sorted([*report["missing_keys"], *dropped]):
        raise ValueError(f"{len(unread)} tensors did not load, such as {unread[0]}")
    return network


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split()) or type(error).__name__


def main() -> None:
    try:
        result = score(**json.load(sys.stdin))
    except Exception as error:
        result = {"error": _one_line(error)}
    Path(sys.argv[1]).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
