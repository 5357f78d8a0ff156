"""vLLM's command line."""

import math
import re

from gpuvet.engines.facts import TLS, Dialect, Facts, Names, Parallelism, offloaded_gib, reach, share
from gpuvet.engines.words import Words

_SHORT = {
    "-tp": "--tensor-parallel-size",
    "-pp": "--pipeline-parallel-size",
    "-dp": "--data-parallel-size",
    "-dpl": "--data-parallel-size-local",
    "-dpn": "--data-parallel-rank",
    "-dpe": "--data-parallel-external-lb",
    "-dcp": "--decode-context-parallel-size",
    "-pcp": "--prefill-context-parallel-size",
    "-n": "--nnodes",
    "-q": "--quantization",
    "--device-memory-utilization": "--gpu-memory-utilization",
}
# vLLM takes any start of a name that no other flag shares, and `--tensor-parallel` is common.
_ABBREVIATED = {
    "--tensor-p": "--tensor-parallel-size",
    "--pipeline-p": "--pipeline-parallel-size",
    "--max-model": "--max-model-len",
    "--gpu-mem": "--gpu-memory-utilization",
    "--cpu-offload-g": "--cpu-offload-gb",
    "--engram": "--engram-config",
    "--kv-cache-mem": "--kv-cache-memory-bytes",
}
_REWRITING = ("--hf-overrides", "--rope-scaling", "--rope-theta", "--rope-parameters")
_NOT_HTTP = ("--uds", "--grpc")
_INCIDENTAL = (
    *("--host", "--port", "--served-model-name", "--api-key", "--model", "--revision", "-m", "--hf-token"),
    *("--download-dir", "--otlp-traces-endpoint", "--shutdown-timeout", "--disable-fastapi-docs"),
    *("--root-path", "--allowed-origins", "--allowed-methods", "--allowed-headers", "--allow-credentials"),
    *("--enable-request-id-headers", "--enable-prompt-tokens-details", "--enable-server-load-tracking"),
    *("--collect-detailed-traces", "--disable-uvicorn-access-log", "--use-tqdm-on-load"),
)
_INCIDENTAL_VARIABLES = (
    "VLLM_API_KEY",
    "VLLM_LOG",
    "VLLM_NO_USAGE",
    "VLLM_HOST_IP",
    "VLLM_CACHE_ROOT",
    "VLLM_DO_NOT_TRACK",
    "VLLM_CONFIGURE_LOGGING",
    "NCCL_DEBUG",
)


def _long_name(name: str) -> str:
    meant = (full for start, full in _ABBREVIATED.items() if name.startswith(start) and full.startswith(name))
    return _SHORT.get(name) or next(meant, name)


def _read(words: Words) -> Facts:
    is_sized_in_bytes = "--kv-cache-memory-bytes" in words
    # llm-d and AIBrix give both halves of a split the role kv_both.
    is_split = re.search(r"kv_(producer|consumer)|NixlConnector", words.mentioning("--kv-transfer-config"))
    tables_are_on_gpus = words.key("--engram-config", "cpu_offload") in ("false", "0")
    return Facts(
        parallelism=_parallelism(words),
        reach=reach(words, _NOT_HTTP, "--kv-transfer-config" if is_split else None, answers_alone=True),
        model=words.value("--model"),
        revision=words.value("--revision"),
        served_names=tuple(words.values("--served-model-name")),
        tokenizer=words.value("--tokenizer"),
        tokenizer_revision=words.value("--tokenizer-revision"),
        config_source=words.value("--hf-config-path"),
        settings_file=words.value("--config"),
        api_key=words.value("--api-key"),
        context=words.value("--max-model-len"),
        dtype=words.value("--dtype"),
        quantization=words.value("--quantization"),
        quantizes_by_config=bool(words.mentioning("--quantization-config")),
        cache_dtype=words.value("--kv-cache-dtype") or "auto",
        memory_share=1 if is_sized_in_bytes else share(words.number("--gpu-memory-utilization")),
        offloaded_gib=offloaded_gib(words),
        host_tables=() if tables_are_on_gpus else ("engram", "ple"),
        config_overrides=words.mentioning("--hf-overrides"),
        rewrites={name: words.setting(name) for name in _REWRITING if words.mentioning(name)},
        ignores_windows="--disable-sliding-window" in words,
        trusts_remote_code="--trust-remote-code" in words,
        chat_template=words.value("--chat-template"),
        chat_settings=words.value("--default-chat-template-kwargs"),
        calls_tools="--enable-auto-tool-choice" in words,
        largest_batch=words.number("--max-num-seqs"),
        no_cache=flag if (flag := "--no-enable-prefix-caching") in words else None,
        most_logprobs=words.number("--max-logprobs"),
        unscorable=_why_unscorable(words),
        alters_logits="--logits-processors" in words,
    )


def _parallelism(words: Words) -> Parallelism:
    replicas, local = words.size("--data-parallel-size"), words.size("--data-parallel-size-local")
    is_one_rank = "--data-parallel-rank" in words or "--data-parallel-external-lb" in words
    balances_locally = "--data-parallel-hybrid-lb" in words or "--data-parallel-start-rank" in words
    at_most = 1 if is_one_rank else replicas
    sizes = (f"--{kind}-parallel-size" for kind in ("tensor", "pipeline", "data"))
    return Parallelism(
        tensor=words.size("--tensor-parallel-size"),
        replica_gpus=math.prod(
            words.size(f"--{kind}-parallel-size") for kind in ("tensor", "pipeline", "prefill-context")
        ),
        replicas=replicas,
        local_replicas=local if "--data-parallel-size-local" in words else at_most,
        nodes=words.size("--nnodes"),
        ranks=1 if is_one_rank else local if balances_locally else replicas,
        cache_shards=words.size("--decode-context-parallel-size"),
        is_known=not words.has_variable(*sizes, "--nnodes") and not uses_ray(words),
        nodes_are_known=not words.has_variable("--nnodes"),
    )


def uses_ray(words: Words) -> bool:
    return "ray" in map(words.value, ("--distributed-executor-backend", "--data-parallel-backend"))


def _why_unscorable(words: Words) -> str | None:
    if words.value("--max-logprobs") == "0":
        return "--max-logprobs=0 rules out log-probabilities"
    if (words.value("--logprobs-mode") or "").endswith("logits"):
        return "--logprobs-mode gives logits, not log-probabilities"
    if "--kv-sharing-fast-prefill" in words:
        return "--kv-sharing-fast-prefill rules out scoring a prompt"
    return None


def _is_incidental(name: str) -> bool:
    is_logging = "-log-" in name or "-logging" in name
    return name in _INCIDENTAL or is_logging or name.startswith(_INCIDENTAL_VARIABLES)


VLLM = Dialect(
    name="vllm",
    title="vLLM",
    port=8000,
    long_name=_long_name,
    read=_read,
    names=Names(
        model="--model",
        context="--max-model-len",
        memory_share="--gpu-memory-utilization",
        tensor="--tensor-parallel-size",
        tokenizer="--tokenizer",
        longer_context="VLLM_ALLOW_LONG_MAX_MODEL_LEN",
        config_source="--hf-config-path",
        experts="--enable-expert-parallel",
        hub_token="--hf-token",
    ),
    reserves_context=True,
    incidental=_is_incidental,
    variables=("VLLM_",),
    address=("--host", "--port"),
    protocol=(*TLS, *_NOT_HTTP),
    takes_files=("--chat-template", "--config", "--tool-parser-plugin", "--reasoning-parser-plugin"),
    bears_on_probes=(
        r"--(served-model-name|dtype|quantization|kv-cache-dtype|kv-sharing-fast-prefill|max-model-len"
        r"|max-logprobs|logprobs-mode|(no-)?enable-prefix-caching|enable-auto-tool-choice"
        r"|(tool-call|reasoning)-parser|hf-overrides(\..*)?|rope-(scaling|theta|parameters)(\..*)?"
        r"|data-parallel-(size|size-local|rank|start-rank|external-lb|hybrid-lb))"
    ),
    removed=(
        *("--disable-log-requests", "--guided-decoding-backend", "--max-seq-len-to-capture"),
        *("--num-scheduler-steps", "--preemption-mode", "--swap-space", "--use-v2-block-manager"),
    ),
)
