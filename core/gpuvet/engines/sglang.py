"""SGLang's command line, as 0.5.5 and 1.0 have it."""

from gpuvet.engines.facts import TLS, Dialect, Facts, Names, Parallelism, offloaded_gib, reach, share
from gpuvet.engines.words import Words

_ALIASES = {
    "--model": "--model-path",
    "--tensor-parallel-size": "--tp-size",
    "--pipeline-parallel-size": "--pp-size",
    "--data-parallel-size": "--dp-size",
    "--attention-data-parallel-size": "--attn-dp-size",
    "--expert-parallel-size": "--ep-size",
    "--ep": "--ep-size",
    "--nccl-init-addr": "--dist-init-addr",
}
_READ_IN_FULL = (
    *_ALIASES,
    *_ALIASES.values(),
    *("--revision", "--served-model-name", "--tokenizer-path", "--config", "--api-key", "--host", "--port"),
    *("--context-length", "--dtype", "--quantization", "--kv-cache-dtype", "--mem-fraction-static"),
    *("--cpu-offload-gb", "--json-model-override-args", "--trust-remote-code", "--chat-template"),
    *("--tool-call-parser", "--max-running-requests", "--disable-radix-cache", "--enable-dp-attention"),
    *("--nnodes", "--node-rank", "--disaggregation-mode"),
)
_NOT_HTTP = ("--grpc-mode", "--smg-grpc-mode")
_INCIDENTAL = (
    "--download-dir",
    *("--host", "--port", "--served-model-name", "--api-key", "--admin-api-key", "--model-path"),
    *("--revision", "--enable-cache-report", "--collect-tokens-histogram", "--nccl-port", "-m"),
)
_INCIDENTAL_VARIABLES = ("SGLANG_HOST_IP", "SGLANG_LOGGING", "SGLANG_CACHE_DIR")


def _long_name(name: str) -> str:
    """SGLang takes any start of a name that no other flag shares, as `--tp` and `--mem-frac` are."""
    if name in _READ_IN_FULL:
        return _ALIASES.get(name, name)
    meant = {_ALIASES.get(full, full) for full in _READ_IN_FULL if full.startswith(name)}
    return meant.pop() if len(meant) == 1 else name


def _read(words: Words) -> Facts:
    cache, changes = words.value("--kv-cache-dtype") or "auto", words.setting("--json-model-override-args")
    is_split = words.value("--disaggregation-mode") in ("prefill", "decode")
    return Facts(
        parallelism=_parallelism(words),
        reach=reach(words, _NOT_HTTP, "--disaggregation-mode" if is_split else None, not is_split),
        model=words.value("--model-path"),
        revision=words.value("--revision"),
        served_names=tuple(words.values("--served-model-name")[:1]),
        tokenizer=words.value("--tokenizer-path"),
        settings_file=words.value("--config"),
        api_key=words.value("--api-key"),
        context=words.value("--context-length"),
        dtype=words.value("--dtype"),
        quantization=words.value("--quantization"),
        cache_dtype="bfloat16" if cache == "bf16" else cache,
        memory_share=share(words.number("--mem-fraction-static")),
        offloaded_gib=None if "--kt-weight-path" in words else offloaded_gib(words),
        config_overrides=words.mentioning("--json-model-override-args"),
        rewrites={} if changes in ("", "{}") else {"--hf-overrides": changes},
        trusts_remote_code="--trust-remote-code" in words,
        chat_template=words.value("--chat-template"),
        chat_settings=words.value("--default-chat-template-kwargs"),
        calls_tools="--tool-call-parser" in words,
        largest_batch=words.number("--max-running-requests"),
        no_cache=flag if (flag := "--disable-radix-cache") in words else None,
    )


def _parallelism(words: Words) -> Parallelism:
    tensor, data = words.size("--tp-size"), words.size("--dp-size")
    # Data-parallel attention shares out the tensor-parallel GPUs, and takes no more.
    shares = "--enable-dp-attention" in words
    attention_groups, replicas = (data, 1) if shares else (words.size("--attn-dp-size"), data)
    return Parallelism(
        tensor=max(1, tensor // attention_groups),
        replica_gpus=tensor * words.size("--pp-size"),
        replicas=replicas,
        local_replicas=replicas,
        nodes=words.size("--nnodes"),
        ranks=attention_groups * replicas,
        is_known=not any("$" in (words.value(f"--{kind}-size") or "") for kind in ("tp", "pp", "dp")),
    )


def _is_incidental(name: str) -> bool:
    reports = any(word in name for word in ("-log-", "-metrics", "--bucket-", "-buckets"))
    return name in _INCIDENTAL or reports or name.startswith(_INCIDENTAL_VARIABLES)


SGLANG = Dialect(
    name="sglang",
    title="SGLang",
    port=30000,
    long_name=_long_name,
    read=_read,
    names=Names(
        model="--model-path",
        context="--context-length",
        memory_share="--mem-fraction-static",
        tensor="--tp-size",
        tokenizer="--tokenizer-path",
        pipeline="--pp-size",
        data="--dp-size",
        adapters="--lora-paths",
    ),
    reserves_context=False,
    incidental=_is_incidental,
    variables=("SGLANG_", "SGL_"),
    address=("--host", "--port"),
    protocol=(*TLS, *_NOT_HTTP),
    takes_files=("--chat-template", "--config", "--completion-template"),
    bears_on_probes=(
        r"--(served-model-name|dtype|quantization|kv-cache-dtype|context-length|disable-radix-cache"
        r"|(tool-call|reasoning)-parser|json-model-override-args|(attn-)?dp-size|enable-dp-attention)"
    ),
)
