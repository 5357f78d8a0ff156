"""What a command line says, in terms that hold for every engine, and how an engine spells those terms."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from gpuvet.engines.words import Words, token_count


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

    @property
    def gpus(self) -> int:
        """On one node."""
        return math.ceil(self.replica_gpus * self.local_replicas / self.nodes)


@dataclass(frozen=True)
class Facts:
    parallelism: Parallelism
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
    config_source: str | None = None
    revision: str = "--revision"
    served_name: str = "--served-model-name"
    dtype: str = "--dtype"
    quantization: str = "--quantization"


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


def share(value: float | None) -> float:
    return value if value and value <= 1 else 1


def offloaded_gib(words: Words) -> float | None:
    """vLLM and SGLang have the same flags for it."""
    if words.value("--offload-group-size") not in (None, "0", "-1"):
        return None
    return words.number("--cpu-offload-gb") if "--cpu-offload-gb" in words else 0
