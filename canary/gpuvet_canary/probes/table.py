"""Every probe, cheapest first. docs/reference/probes.md is generated from this table."""

from functools import partial

from gpuvet.records.result import Cost
from gpuvet_canary.judge import tool_call
from gpuvet_canary.judge.verdict import Miss
from gpuvet_canary.probes import (
    arithmetic,
    consistency,
    embedding,
    fingerprint,
    known_answer,
    long_context,
    ranks,
)
from gpuvet_canary.probes.session import Session
from gpuvet_canary.probes.spec import Need, ProbeSpec
from gpuvet_canary.probes.usage import adapters, batch_sizes, delivery, sampling, tools, turns


def _cost(prompt_tokens: int, decode_steps: int = 0) -> Cost:
    return Cost(prompt_tokens=prompt_tokens, decode_steps=decode_steps)


ARITHMETIC = ProbeSpec(
    "arithmetic",
    "Multiplies fp16, bf16 and FP8 matrices on each GPU, before the canary starts its own engine. One wrong "
    "element is a miss.",
    arithmetic.on_the_gpus, Miss.TEXT, _cost(0), Need.NOTHING, repeats=False,
)  # fmt: skip
"""It alone needs no server."""

# fmt: off
KNOWN_ANSWER = ProbeSpec(
    known_answer.PROBE,
    'Asks "What is the capital of France? Answer in one word.", or each of `spec.prompts`. Gibberish or a '
    "wrong answer is a miss.",
    known_answer.ask, Miss.TEXT, _cost(30, 128), Need.NOTHING, beside_users=_cost(15, 16),
    repeats=False, grounds_a_pass=True, is_essential=True,
)
_FIXED_TEXT = ProbeSpec(
    "fixed-text",
    "Has the model score about 200 tokens of plain English. It misses if they cost over 9 nats each, or over "
    "5 and hardly less than the same tokens backwards.",
    known_answer.read_fixed_text, Miss.SCORES, _cost(630), grounds_a_pass=True,
)
_ASKED_AGAIN = ProbeSpec(
    "asked-again",
    "Repeats the first question, since some faults leave the engine's state corrupt.",
    known_answer.ask_again, Miss.TEXT, _cost(15, 16), Need.TEXT | Need.KNOWS_THE_ANSWER,
    beside_users=_cost(15, 16), repeats=False,
)
_FINGERPRINT = ProbeSpec(
    "fingerprint",
    "Compares the scores of the fixed text with the reference.",
    fingerprint.compare, Miss.SCORES, _cost(0), Need.TEXT_OR_REFERENCE, beside_users=_cost(13_000, 200),
    is_essential=True,
)

PROBES: tuple[ProbeSpec[Session], ...] = (
    KNOWN_ANSWER,
    ProbeSpec(
        "embedding",
        "Needs finite vectors, and each of 3 paraphrases to rank first among 6 sentences.",
        embedding.rank, Miss.TEXT, _cost(110), Need.EMBEDDINGS, beside_users=_cost(110),
        grounds_a_pass=True, is_essential=True,
    ),
    ProbeSpec(
        "embedding-batch",
        "Needs a batch to give each sentence the vector that it gets alone, to within a cosine distance of "
        "0.05.",
        embedding.batch, Miss.TEXT, _cost(220), Need.EMBEDDINGS, beside_users=_cost(220),
    ),
    _FIXED_TEXT,
    ProbeSpec(
        "decode",
        "Compares decode with prefill over 128 tokens of one request, or as few as 16 where the first answer "
        "was long.",
        consistency.decode, Miss.SCORES, _cost(210, 128), beside_users=_cost(40, 16),
    ),
    ProbeSpec(
        "conversation",
        "Compares them in a reply to a system prompt and a second turn.",
        consistency.conversation, Miss.SCORES, _cost(170, 12), beside_users=_cost(80, 12),
    ),
    ProbeSpec(
        "batch",
        "Compares them in replies to 7 prompts of mixed lengths, sent at once.",
        consistency.batch, Miss.SCORES, _cost(1000, 12),
    ),
    ProbeSpec(
        "batch-recall",
        "Compares them in copies of 5 prompts, sent at once. This shows a request that reads another's "
        "memory, or gets it from the cache.",
        consistency.batch_recall, Miss.SCORES, _cost(1000, 9),
    ),
    ProbeSpec(
        "batch-sizes",
        "Compares them in 32 replies that end one after another, so that the GPU runs every batch size from "
        "32 down to 1. `--max-num-seqs` lowers the 32.",
        batch_sizes.drain, Miss.SCORES, _cost(1800, 39),
    ),
    ProbeSpec(
        "temperature",
        "Samples at several temperatures. It misses if the draws are too unlikely under the server's own "
        "scores.",
        sampling.temperature, Miss.BEHAVIOUR, _cost(220, 21),
    ),
    ProbeSpec(
        "top-k",
        "Does the same with top-k, where a token that the scores rule out is a miss too.",
        sampling.top_k, Miss.BEHAVIOUR, _cost(120, 10),
    ),
    ProbeSpec("top-p", "Does the same with top-p.", sampling.top_p, Miss.BEHAVIOUR, _cost(180, 10)),
    ProbeSpec(
        "greedy",
        "Sends requests at temperature 0 beside sampled ones. A token that is not the likeliest is a miss, "
        "here and in the completions above.",
        sampling.greedy, Miss.BEHAVIOUR, _cost(100, 8),
    ),
    ProbeSpec(
        "stream",
        "Sends a completion and a chat, each plain and streamed. The chunks must add up to the plain reply.",
        delivery.stream, Miss.BEHAVIOUR, _cost(120, 27),
    ),
    ProbeSpec(
        "stop-string",
        "Takes a stop string from the plain reply. The next reply must end just before it.",
        delivery.stop_string, Miss.BEHAVIOUR, _cost(40, 26),
    ),
    ProbeSpec(
        "json-schema",
        "Sends a schema that nothing in the prompt hints at. The reply must obey it.",
        delivery.json_schema, Miss.BEHAVIOUR, _cost(0),
    ),
    ProbeSpec(
        "non-ascii",
        "Sends and forces accented, Cyrillic and Chinese letters, and an emoji. None may be garbled.",
        delivery.non_ascii, Miss.BEHAVIOUR, _cost(0),
    ),
    ProbeSpec(
        "earlier-turns",
        "Sends a chat of five turns and a system prompt. The prompt that the model gets must hold each, in "
        "order.",
        turns.look, Miss.BEHAVIOUR, _cost(150, 2),
    ),
    ProbeSpec(
        "adapters",
        "Asks one question of each LoRA adapter that the server lists. Gibberish is a miss.",
        adapters.ask_each, Miss.TEXT, _cost(15, 16), Need.TEXT | Need.ADAPTERS,
    ),
    ProbeSpec(
        "long-prompt",
        "Compares decode with prefill after a prompt of 8,226 tokens, or as many as fit the context.",
        long_context.long_prompt, Miss.SCORES, _cost(16_500, 12),
    ),
    ProbeSpec(
        "late-text",
        "Scores a piece of the fixed text at that prompt's end. It may cost 2 nats a token more than at the "
        "start of a prompt.",
        long_context.late_text, Miss.SCORES, _cost(0),
    ),
    ProbeSpec(
        "prefix-cache",
        "Sends that prompt again, so that the server reuses its work, and compares decode with prefill.",
        long_context.prefix_cache, Miss.SCORES, _cost(40, 12),
    ),
    ProbeSpec(
        "far-text",
        "Scores two passages at that prompt's end that it has held before, at its start and near its middle. "
        "The model must recall each about as well as its reference.",
        long_context.recall_far_text, Miss.SCORES, _cost(0), Need.TEXT | Need.REFERENCE,
    ),
    ProbeSpec(
        "full-context",
        "Is `long-prompt` on a prompt that fills the context, up to about 262,000 tokens.",
        partial(long_context.long_prompt, deep=True), Miss.SCORES, _cost(525_000, 12),
        Need.TEXT | Need.DEEP_SUITE,
    ),
    ProbeSpec(
        "full-context-text",
        "Is `late-text` on that prompt.",
        partial(long_context.late_text, deep=True), Miss.SCORES, _cost(0), Need.TEXT | Need.DEEP_SUITE,
    ),
    ProbeSpec(
        "long-generation",
        "Has the server write 4,200 tokens, and compares decode with prefill over the last 32.",
        long_context.long_generation, Miss.SCORES, _cost(4300, 4200), Need.TEXT | Need.DEEP_SUITE,
    ),
    ProbeSpec(
        tool_call.PROBE,
        "Offers a tool. Gibberish is a miss, and so is the lack of a call that the reference made.",
        tools.call, Miss.BEHAVIOUR, _cost(250, 40), Need.TEXT | Need.TOOLS,
    ),
    _ASKED_AGAIN,
    _FINGERPRINT,
    ProbeSpec(
        "fine-fingerprint",
        "Compares the mean of eight more readings of the fixed text with the reference's, under a tighter "
        "limit.",
        fingerprint.compare_finely, Miss.SCORES, _cost(1600), Need.TEXT | Need.REFERENCE,
    ),
    ProbeSpec(
        "readings",
        "Takes those readings for a new reference. NaN is a miss.",
        fingerprint.read_for_saving, Miss.SCORES, _cost(1600), Need.TEXT | Need.SAVING, repeats=False,
    ),
    ProbeSpec(
        "soak",
        "Decodes 640 more steps, and misses if one of them is far over the limit too.",
        consistency.soak, Miss.SCORES, _cost(2900, 640), Need.TEXT | Need.FAR_MISS, repeats=False,
    ),
    ProbeSpec(
        "other-ranks",
        "Runs `asked-again`, `fixed-text` and `fingerprint` on each further data-parallel rank.",
        partial(ranks.ask_each, probes=(_ASKED_AGAIN, _FIXED_TEXT, _FINGERPRINT)), Miss.TEXT, _cost(250),
        Need.TEXT | Need.RANKS, repeats=False,
    ),
)
# fmt: on
