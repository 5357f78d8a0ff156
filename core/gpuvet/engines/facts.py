"""What a command line says, in terms that hold for every engine, and how an engine spells those terms."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from gpuvet.engines.loaders import LOADERS, Loaders
from gpuvet.engines.words import Words, token_count

TLS = (
    *("--ssl-certfile", "--ssl-keyfile", "--ssl-keyfile-password", "--ssl-ca-certs", "--ssl-cert-reqs"),
    *("--ssl-ciphers", "--enable-ssl-refresh"),
)
TableKind = Literal["engram", "ple"]


@dataclass(frozen=True)
class Parallelism:
    tensor: int = 1
    """How many ways the attention heads are split."""
    replica_gpus: int = 1
    """The GPUs that hold one copy of the model, on every node."""
    replicas: int = 1
    local_replicas: int = 1
    nodes: int = 1
    ranks: int = 1
    """The data-parallel ranks that this server hands requests to."""
    cache_shards: int = 1
    is_known: bool = True
    """Not where a variable sets it, nor where Ray may find GPUs on other nodes."""
    nodes_are_known: bool = True
    shares_experts: bool = True
    """Whether its replicas divide the experts among them, or each hold all."""
    flaw: str | None = None
    """Why the engine rejects these sizes together."""

    @property
    def gpus(self) -> int:
        """The fewest on one node."""
        if not self.nodes_are_known:
            return 1
        return math.ceil(self.replica_gpus * self.local_replicas / self.nodes)


@dataclass(frozen=True)
class Reach:
    """Where a server listens, and its part among several."""

    host: str | None
    port: str | None
    is_plain_http: bool
    is_follower: bool
    """Whether it is a later node of a multi-node replica, which answers no request."""
    may_follow: bool
    """Whether that is settled only as its pod starts."""
    split_by: str | None
    """The flag that gives it only the prefill or only the decode of each request."""
    answers_alone: bool


@dataclass(frozen=True)
class Facts:
    parallelism: Parallelism
    reach: Reach
    model: str | None
    """Where a flag names it."""
    revision: str | None
    served_names: tuple[str, ...]
    tokenizer: str | None
    settings_file: str | None
    """A file that may hold any other flag."""
    api_key: str | None = field(repr=False)
    context: str | None
    """As it is written."""
    dtype: str | None
    quantization: str | None
    cache_dtype: str
    memory_share: float
    offloaded_gib: float | None
    """From each GPU to the host. None where that cannot be told."""
    config_overrides: str
    """All that is said about changes to config.json."""
    rewrites: Mapping[str, str]
    """What makes another model of the same files. A reference stores these, under vLLM's names."""
    trusts_remote_code: bool
    chat_template: str | None
    chat_settings: str | None
    """JSON for each use of the chat template."""
    calls_tools: bool
    largest_batch: float | None
    no_cache: str | None
    """The flag that turns the prefix cache off."""
    tokenizer_revision: str | None = None
    config_source: str | None = None
    quantizes_by_config: bool = False
    host_tables: tuple[TableKind, ...] = ()
    """The n-gram tables that stay in host memory."""
    ignores_windows: bool = False
    most_logprobs: float | None = None
    unscorable: str | None = None
    """Why the scores of a prompt are missing, or mean something else."""
    alters_logits: bool = False
    """Whether a plugin may change the logits after they have been reported."""

    @property
    def context_tokens(self) -> int | None:
        return token_count(self.context or "")

    @property
    def served_name(self) -> str | None:
        return next(iter(self.served_names), None)


@dataclass(frozen=True)
class Names:
    """An engine's flags for what gpuvet sets or advises."""

    model: str
    context: str
    memory_share: str
    tensor: str
    tokenizer: str
    longer_context: str
    """The variable that allows a context beyond the model's."""
    config_source: str | None = None
    revision: str = "--revision"
    served_name: str = "--served-model-name"
    dtype: str = "--dtype"
    cache_dtype: str = "--kv-cache-dtype"
    quantization: str = "--quantization"
    pipeline: str = "--pipeline-parallel-size"
    data: str = "--data-parallel-size"
    experts: str | None = None
    """The switch that spreads the experts over the GPUs."""
    nodes: str = "--nnodes"
    lora: str = "--enable-lora"
    adapters: str = "--lora-modules"
    settings_file: str = "--config"
    chat_template: str = "--chat-template"
    api_key: str = "--api-key"
    hub_token: str | None = None

    @property
    def sizes(self) -> dict[str, str]:
        """By the kind of parallelism."""
        return {"tensor": self.tensor, "pipeline": self.pipeline, "data": self.data}


@dataclass(frozen=True)
class Dialect:
    """How one engine's command line is written."""

    name: str
    title: str
    port: int
    """Where it listens unless it is told."""
    long_name: Callable[[str], str]
    read: Callable[[Words], Facts]
    names: Names
    reserves_context: bool
    """Whether it refuses to start without room for one request of full length."""
    incidental: Callable[[str], bool]
    """Whether a flag or a variable only says where a server is reached or what it logs."""
    variables: tuple[str, ...]
    """How the names of its own variables begin."""
    address: tuple[str, ...]
    """The flags that say where it listens."""
    protocol: tuple[str, ...]
    """The flags for TLS, and for whatever else takes the place of plain HTTP."""
    takes_files: tuple[str, ...]
    bears_on_probes: str
    """Matches the flags that a guard is told. It lists what is wanted, so that no secret is copied."""
    removed: tuple[str, ...] = ()
    """Flags that older manifests have, and that the engine of the chart's image rejects."""
    loaders: Loaders = field(default_factory=lambda: LOADERS)
    checks_float16: bool = True
    """Whether it refuses float16 for the models that overflow in it."""


def share(value: float | None) -> float:
    return value if value and value <= 1 else 1


def offloaded_gib(words: Words) -> float | None:
    """vLLM and SGLang have the same flags for it."""
    if words.value("--offload-group-size") not in (None, "0", "-1"):
        return None
    return words.number("--cpu-offload-gb") if "--cpu-offload-gb" in words else 0


def reach(words: Words, not_http: tuple[str, ...], split_by: str | None, answers_alone: bool) -> Reach:
    """vLLM and SGLang have the same flags for the rest."""
    rank = words.number("--node-rank")
    return Reach(
        host=words.value("--host"),
        port=words.value("--port"),
        is_plain_http=not any(flag in words for flag in ("--ssl-certfile", *not_http)),
        is_follower="--headless" in words or bool(rank),
        may_follow="--node-rank" in words and rank is None,
        split_by=split_by,
        answers_alone=answers_alone,
    )
