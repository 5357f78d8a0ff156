"""Faults of the API server: the model is right, and is asked or quoted wrongly."""

import itertools
from collections.abc import Callable
from typing import Any

from transformers import PreTrainedTokenizerBase
from vllm.entrypoints.openai.chat_completion.serving import OpenAIServingChat
from vllm.sampling_params import StructuredOutputsParams
from vllm.v1.engine import detokenizer
from vllm.v1.engine.async_llm import AsyncLLM

from lab.faulty_kernel.switch import Site


def stream_chunks(site: Site, every: int, copies: int) -> None:
    chunks = itertools.count(1)
    _change_chunks(site, lambda text, _: text * (copies if text and next(chunks) % every == 0 else 1))


def stream_end_lost(site: Site) -> None:
    _change_chunks(site, lambda text, is_last: "" if is_last else text)


def stop_ignored(site: Site) -> None:
    site.set(detokenizer, "check_stop_strings", lambda **_: None)


def stop_kept(site: Site) -> None:
    site.force(detokenizer, "check_stop_strings", include_in_output=True)


def stop_within_a_token(site: Site) -> None:
    """Only the newest text is searched, so a stop string that spans tokens is missed."""

    def check(sound: Any, output_text: str, new_char_count: int, stop: list[str], **rest: Any) -> Any:
        whole = [text for text in stop if text in output_text[len(output_text) - new_char_count :]]
        return sound(output_text, new_char_count, whole, **rest)

    site.wrap(detokenizer, "check_stop_strings", check)


def schema_lost(site: Site, still_json: bool) -> None:
    def generate(sound: Any, engine: Any, prompt: Any, sampling: Any, *args: Any, **named: Any) -> Any:
        if sampling.structured_outputs:
            sampling.structured_outputs = StructuredOutputsParams(json_object=True) if still_json else None
        return sound(engine, prompt, sampling, *args, **named)

    site.wrap(AsyncLLM, "generate", generate)


def tokens_decoded_alone(site: Site) -> None:
    """A character whose bytes span tokens becomes U+FFFD."""
    site.set(
        detokenizer.FastIncrementalDetokenizer, "decode_next", lambda self, t: self.tokenizer.decode([t])
    )


def output_as_latin1(site: Site) -> None:
    _change_pieces(site, lambda text: text.encode().decode("latin-1"))


def byte_markers(site: Site) -> None:
    """The wrong tokenizer class leaves a byte-level vocabulary's marks for space and newline."""
    _change_pieces(site, lambda text: text.replace(" ", "Ġ").replace("\n", "Ċ"))


def input_as_ascii(site: Site) -> None:
    def encode(sound: Any, tokenizer: Any, text: Any, *args: Any, **named: Any) -> Any:
        text = text.encode("ascii", "replace").decode() if isinstance(text, str) else text
        return sound(tokenizer, text, *args, **named)

    site.wrap(PreTrainedTokenizerBase, "__call__", encode)
    site.wrap(PreTrainedTokenizerBase, "encode", encode)


def template_drops(site: Site, role: str) -> None:
    def render(sound: Any, tokenizer: Any, conversation: Any, **named: Any) -> Any:
        return sound(tokenizer, [turn for turn in conversation if turn["role"] != role], **named)

    site.wrap(PreTrainedTokenizerBase, "apply_chat_template", render)


def only_last_turn(site: Site) -> None:
    """Unlike a fault of the template, it does not show in /tokenize."""

    def render(sound: Any, serving: Any, request: Any) -> Any:
        request.messages = request.messages[-1:]
        return sound(serving, request)

    site.wrap(OpenAIServingChat, "render_chat_request", render)


def _change_chunks(site: Site, change: Callable[[str, bool], str]) -> None:
    def next_text(sound: Any, owner: Any, finished: bool, delta: bool) -> Any:
        text = sound(owner, finished, delta)
        return change(text, finished) if delta else text

    site.wrap(detokenizer.BaseIncrementalDetokenizer, "get_next_output_text", next_text)


def _change_pieces(site: Site, change: Callable[[str], str]) -> None:
    site.wrap(detokenizer.FastIncrementalDetokenizer, "decode_next", lambda sound, *a: change(sound(*a)))
