"""SGLang's command line, as 0.5.5 and 1.0 have it."""

from collections.abc import Iterator

from gpuvet.base.text import counted
from gpuvet.engines.facts import (
    TLS,
    Dialect,
    Facts,
    Names,
    Parallelism,
    TableKind,
    offloaded_gib,
    reach,
    share,
)
from gpuvet.engines.loaders import LOADERS, UNQUANTIZED
from gpuvet.engines.words import Words

_ALIASES = {
    "--model": "--model-path",
    "--tensor-parallel-size": "--tp-size",
    "--pipeline-parallel-size": "--pp-size",
    "--data-parallel-size": "--dp-size",
    "--attention-data-parallel-size": "--attn-dp-size",
    "--attention-context-parallel-size": "--attn-cp-size",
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
    *("--nnodes", "--node-rank", "--disaggregation-mode", "--admin-api-key", "--dwdp-size"),
    *("--default-chat-template-kwargs", "--offload-group-size", "--kt-weight-path", "--engram-config"),
    *("--no-ple-offload-embedding", "--torchao-config", "--modelopt-quant"),
)
_NOT_HTTP = ("--grpc-mode", "--smg-grpc-mode")
_INCIDENTAL = (
    "--download-dir",
    *("--host", "--port", "--served-model-name", "--api-key", "--admin-api-key", "--model-path"),
    *("--revision", "--enable-cache-report", "--collect-tokens-histogram", "--nccl-port", "-m"),
)
_INCIDENTAL_VARIABLES = ("SGLANG_HOST_IP", "SGLANG_LOGGING", "SGLANG_CACHE_DIR", "NCCL_DEBUG")


def _long_name(name: str) -> str:
    """SGLang takes any start of a name that no other flag shares, as `--tp` and `--mem-frac` are."""
    if name in _READ_IN_FULL:
        return _ALIASES.get(name, name)
    meant = {_ALIASES.get(full, full) for full in _READ_IN_FULL if full.startswith(name)}
    return meant.pop() if len(meant) == 1 else name


def _read(words: Words) -> Facts:
    cache, changes = words.value("--kv-cache-dtype") or "auto", words.setting("--json-model-override-args")
    is_split = words.value("--disaggregation-mode") in ("prefill", "decode")
    method = words.value("--quantization")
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
        quantization=None if method == "unquant" else method,
        quantizes_by_config=any(map(words.value, ("--torchao-config", "--modelopt-quant"))),
        cache_dtype="bfloat16" if cache == "bf16" else cache,
        memory_share=share(words.number("--mem-fraction-static")),
        offloaded_gib=None if "--kt-weight-path" in words else offloaded_gib(words),
        host_tables=tuple(_host_tables(words)),
        config_overrides=words.mentioning("--json-model-override-args"),
        rewrites={} if changes in ("", "{}") else {"--hf-overrides": changes},
        trusts_remote_code="--trust-remote-code" in words,
        chat_template=words.value("--chat-template"),
        chat_settings=words.value("--default-chat-template-kwargs"),
        calls_tools="--tool-call-parser" in words,
        largest_batch=words.number("--max-running-requests"),
        no_cache=flag if (flag := "--disable-radix-cache") in words else None,
    )


def _host_tables(words: Words) -> Iterator[TableKind]:
    if words.key("--engram-config", "placement") == "cpu":
        yield "engram"
    if "--no-ple-offload-embedding" not in words:
        yield "ple"


def _parallelism(words: Words) -> Parallelism:
    """Data-parallel attention and expert parallelism share out the tensor-parallel GPUs, and take no more."""
    tensor, data, nodes = map(words.size, ("--tp-size", "--dp-size", "--nnodes"))
    groups, replicas = max(words.size("--attn-dp-size"), words.size("--dwdp-size")), data
    if "--enable-dp-attention" in words or "--dwdp-size" in words:
        groups, replicas = max(groups, data), 1
    gpus = tensor * words.size("--pp-size")
    flaws = (
        (tensor % groups, f"SGLang cannot divide --tp-size={tensor} among {groups} attention groups"),
        (gpus % nodes, f"SGLang cannot divide {counted(gpus, 'GPU')} among --nnodes={nodes}"),
        (replicas > 1 and nodes > 1, "SGLang takes --dp-size across nodes only for data-parallel attention"),
    )
    sizes = (f"--{kind}-size" for kind in ("tp", "pp", "dp", "attn-dp"))
    # Where a variable sets the number of groups, each may be as small as one GPU.
    has_open_groups = words.has_variable("--attn-dp-size") or (
        "--enable-dp-attention" in words and words.has_variable("--dp-size")
    )
    return Parallelism(
        tensor=1 if has_open_groups else max(1, tensor // groups // words.size("--attn-cp-size")),
        replica_gpus=gpus,
        replicas=replicas,
        local_replicas=replicas,
        nodes=nodes,
        ranks=groups * replicas,
        is_known=not words.has_variable(*sizes, "--nnodes"),
        nodes_are_known=not words.has_variable("--nnodes"),
        shares_experts=False,
        flaw=next((text for is_flawed, text in flaws if is_flawed), None),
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
        longer_context="SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN",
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
    loaders={
        **LOADERS,
        "fp8": ("fp8", "modelopt_fp4"),
        "compressed_tensors": ("compressed_tensors", "w8a8_fp8", "w8a8_int8"),
        UNQUANTIZED: (*LOADERS[UNQUANTIZED], "w8a8_fp8", "w8a8_int8"),
    },
    checks_float16=False,
)
