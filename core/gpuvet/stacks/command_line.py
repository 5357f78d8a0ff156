"""From a container's command line to a Preset's command, model and flags."""

import re
from collections.abc import Callable, Mapping, Sequence

from gpuvet.engines.flags import flag_name
from gpuvet.stacks import servers
from gpuvet.stacks.draft import Draft
from gpuvet.stacks.servers import program, start_in
from gpuvet.stacks.shell import UNKNOWN, Script, Unreadable, split_flags

_HARMLESS = ("set", "echo", "printf", "ulimit", "sleep", "true", "wait", "trap", "tee", "ls", "nvidia-smi")
_INSTALLERS = ("pip", "pip3", "uv", "apt", "apt-get", "dnf", "git", "patch", "sed")
_WRAPPERS = ("huggingfaceserver", "vllm_tgis_adapter")
_WRAPPERS_OWN = re.compile(
    r"--(backend|task|workers|(http|grpc)-.*|max-(threads|asyncio-workers)|predictor-.*|configure-logging"
    r"|enable-(grpc|docs-url|latency-logging|predictor-health-check)|log-config-file|access-log-format"
    r"|disable-(lower-case|special-tokens)|tensor-input-names|return-(token-type-ids|probabilities|raw-logits))"
)


def read_command(draft: Draft, words: Sequence[str], variables: Mapping[str, str]) -> str:
    """Take the engine, its command and its flags. Returns the model that they name, if any."""
    if (at := servers.script_at(words)) is not None:
        words = _from_script(draft, words[at], words[at + 1 :], variables)
    start = start_in(words)
    if start is None or not start.kind.engine:
        head = next((i for i, word in enumerate(words) if word.startswith("--")), len(words))
        if words:
            block_other_engine(draft, " ".join(words[:head]), f"its command ({program(words[0])})")
        draft.args += words[head:]
        return next(filter(None, (take(draft, name) for name in servers.MODEL_FLAGS)), "")
    draft.engine, positional = start.kind.engine, start.positional
    draft.args += start.rest[bool(positional) :]
    if start.command[-1] in _WRAPPERS:
        positional = _unwrap(draft, start.command[-1])
    elif start.command != (draft.engine, "serve"):
        draft.spec["command"] = list(start.command)
    draft.port = draft.flags.facts.reach.port or ""
    # The canary listens where only it can reach.
    remove(draft, draft.dialect.address.__contains__)
    return take(draft, draft.dialect.names.model) or positional


def entrypoint(draft: Draft, image: str, args: Sequence[str], declared: Sequence[str]) -> list[str]:
    """What a container with no `command` runs. `declared` is the stack's own word on that, if it has one."""
    if args and (
        servers.is_shell(args[0]) or re.fullmatch(r"python[\d.]*", program(args[0])) or start_in(args[:2])
    ):
        return []
    kind = servers.kind_of_image(image)
    if kind is None and re.search(r"vllm|llm-d", image, re.IGNORECASE):
        kind = servers.VLLM
    if kind and kind.entrypoint:
        return [kind.engine] if list(args[:1]) == ["serve"] else list(kind.entrypoint)
    if kind is None and declared:
        return list(declared)
    block_other_engine(draft, image, "its image's entrypoint")
    return list(servers.VLLM.entrypoint)


def block_other_engine(draft: Draft, evidence: str, what: str) -> None:
    """`evidence` is a command or an image."""
    kind = start.kind if (start := start_in(evidence.split())) else servers.kind_of_image(evidence)
    draft.block_engine(
        f"it runs {kind.title}" if kind and not kind.engine else f"{what} starts no known engine"
    )


def pasted(draft: Draft, texts: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    """The words of flags that reach an engine through a shell."""
    try:
        return [word for text in texts for word in split_flags(text, variables)]
    except Unreadable:
        draft.block(
            "unsupported", "its flags have an open quote, or a value that only a shell could work out"
        )
        return []


def review_flags(draft: Draft) -> None:
    """Name the flags that will not work in a canary as they do in production."""
    flags, dialect = draft.flags, draft.dialect
    if (flags.value(dialect.names.nodes) or "1") != "1":
        draft.block_multi_node(dialect.names.nodes)
    if flag := flags.facts.reach.split_by:
        draft.block_split(flag)
    if dialect.names.adapters in flags:
        draft.note(
            f"the canary asks the base model, and none of the LoRA adapters in {dialect.names.adapters}"
        )
    if dropped := remove(draft, dialect.protocol.__contains__):
        draft.note(f"left out {', '.join(dropped)}, since a canary asks over plain HTTP")
    if draft.spec.get("image"):
        return
    draft.note("it names no image, so the chart's is tested; set spec.image to the one that serves")
    if dropped := remove(draft, dialect.removed.__contains__):
        draft.note(
            f"left out {', '.join(dropped)}, which the {dialect.title} of the chart's image would reject"
        )
    mounted = tuple(
        str(mount.get("mountPath")) for mount in draft.spec.get("pod", {}).get("volumeMounts", ())
    )
    for name in dialect.takes_files:
        path = flags.value(name) or ""
        if path.startswith(("/", "./")) and not path.startswith(mounted):
            draft.note(f"{name} names a file that the chart's image lacks; set spec.image, or mount it")


def take(draft: Draft, name: str) -> str:
    """Remove a flag, and return its value."""
    value = draft.flags.value(name) or ""
    remove(draft, lambda other: other == name)
    return value


def remove(draft: Draft, is_unwanted: Callable[[str], object]) -> list[str]:
    """Returns the names of the flags that went."""
    kept, removed, dropping = [], [], False
    for arg in draft.args:
        if (name := flag_name(arg, draft.engine)) and (dropping := bool(is_unwanted(name))):
            removed.append(name)
        if not dropping:
            kept.append(arg)
    draft.args[:] = kept
    return list(dict.fromkeys(removed))


def _from_script(
    draft: Draft, text: str, arguments: Sequence[str], variables: Mapping[str, str]
) -> list[str]:
    try:
        script = Script(dict(variables), arguments).read(text)
    except Unreadable:
        draft.block("unsupported", "its shell script could not be read; write the Preset by hand")
        return []
    commands = [command for command in script.commands if program(command[0]) not in _HARMLESS]
    engines = [command for command in commands if start_in(command)]
    if not engines:
        draft.block_engine("its shell script starts no known engine")
        return []
    others = list(dict.fromkeys(program(command[0]) for command in commands if not start_in(command)))
    if "ray" in others:
        draft.block_multi_node("ray")
    elif len(engines) > 1 or any(UNKNOWN in word for word in engines[0]):
        draft.block("unsupported", "its shell script works out the engine's flags as it runs; write them out")
    elif any(name in _INSTALLERS for name in others) or any("pip" in command for command in commands):
        draft.block(
            "unsupported", "its shell script changes the image before the engine starts; build that in"
        )
    elif others:
        draft.note(f"the canary starts the engine without the rest of its shell script ({', '.join(others)})")
    for name, value in script.exported.items():
        if UNKNOWN in value:
            draft.note(f"{name} is not carried over, since its shell script works it out as it runs")
        elif value != variables.get(name):
            draft.env[name] = {"name": name, "value": value}
    if script.unset:
        draft.note(f"the manifest does not set {', '.join(dict.fromkeys(script.unset))}; taken as empty")
    return [word.replace(UNKNOWN, "") for word in engines[0]]


def _unwrap(draft: Draft, wrapper: str) -> str:
    """The wrapper parses its own flags and hands the rest to vLLM's parser."""
    flags, names, draft.is_wrapped = draft.flags, draft.dialect.names, True
    if (backend := flags.value("--backend") or "auto") not in ("auto", "vllm"):
        draft.note(
            f"its --backend is {backend[:40]}, which is not carried over: the canary tests vLLM's kernels"
        )
    model_id, folder = take(draft, "--model-id"), take(draft, "--model-dir")
    renamed = {
        "--model-name": names.served_name,
        "--model-revision": names.revision,
        "--max-length": names.context,
    }
    for theirs, ours in renamed.items():
        if value := take(draft, theirs):
            draft.default_flag(ours, value)
    dropped = remove(draft, _WRAPPERS_OWN.fullmatch)
    without = f", without {', '.join(dropped)}, which vLLM would reject" if dropped else ""
    draft.note(f"the canary runs `vllm serve` in place of {wrapper}{without}")
    return model_id or folder
