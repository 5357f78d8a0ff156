"""From a container's command line to a Preset's command, model and flags."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath

from gpuvet.engines.flags import Flags, flag_name
from gpuvet.stacks.draft import Draft
from gpuvet.stacks.shell import UNKNOWN, Script, Unreadable, split_flags

_SHELLS = ("sh", "bash", "dash", "ash", "zsh")
_HARMLESS = ("set", "echo", "printf", "ulimit", "sleep", "true", "wait", "trap", "tee", "ls", "nvidia-smi")
_INSTALLERS = ("pip", "pip3", "uv", "apt", "apt-get", "dnf", "git", "patch", "sed")
_OTHER_ENGINES = {
    "sglang": "SGLang",
    "trtllm": "TensorRT-LLM",
    "tritonserver": "Triton",
    "text-generation-": "Text Generation Inference",
    "llama-server": "llama.cpp",
    "ollama": "Ollama",
}
_WRAPPERS = ("huggingfaceserver", "vllm_tgis_adapter")
_RENAMED = {
    "--model-name": "--served-model-name",
    "--model-revision": "--revision",
    "--max-length": "--max-model-len",
}
_WRAPPERS_OWN = re.compile(
    r"--(backend|task|workers|(http|grpc)-.*|max-(threads|asyncio-workers)|predictor-.*|configure-logging"
    r"|enable-(grpc|docs-url|latency-logging|predictor-health-check)|log-config-file|access-log-format"
    r"|disable-(lower-case|special-tokens)|tensor-input-names|return-(token-type-ids|probabilities|raw-logits))"
)
_REMOVED_FROM_VLLM = (
    "--disable-log-requests",
    "--guided-decoding-backend",
    "--max-seq-len-to-capture",
    "--num-scheduler-steps",
    "--preemption-mode",
    "--swap-space",
    "--use-v2-block-manager",
)
_TAKE_FILES = ("--chat-template", "--config", "--tool-parser-plugin", "--reasoning-parser-plugin")


def read_command(draft: Draft, words: Sequence[str], variables: Mapping[str, str]) -> str:
    """Take the command and flags from a whole command line. Returns the model that it names, if any."""
    if words and _program(words[0]) in _SHELLS:
        words = _from_script(draft, words, variables)
    head = words[: next((i for i, word in enumerate(words) if word.startswith("--")), len(words))]
    start = _after_vllm(head)
    if start is None:
        if words:
            block_other_engine(draft, " ".join(head), f"its command ({_program(words[0])})")
        draft.args += words[len(head) :]
        return take(draft, "--model-path") or take(draft, "--model")
    rest = list(words[start:])
    positional = rest.pop(0) if rest and not flag_name(rest[0]) else ""
    draft.args += rest
    if words[start - 1] in _WRAPPERS:
        positional = _unwrap(draft, words[start - 1])
    elif list(words[:start]) != ["vllm", "serve"]:
        draft.spec["command"] = list(words[:start])
    draft.port = draft.flags.value("--port") or ""
    # The canary listens where only it can reach.
    remove(draft, lambda name: name in ("--host", "--port"))
    return take(draft, "--model") or positional


def entrypoint(draft: Draft, image: str, args: Sequence[str], declared: Sequence[str]) -> list[str]:
    """What a container with no `command` runs. `declared` is the stack's own word on that, if it has one."""
    if args and (_program(args[0]) in _SHELLS or re.fullmatch(r"vllm|python[\d.]*", _program(args[0]))):
        return []
    if "huggingfaceserver" in image:
        return ["python3", "-m", "huggingfaceserver"]
    if not any(mark in image.lower() for mark in _OTHER_ENGINES):
        if re.search(r"vllm|llm-d", image, re.IGNORECASE):
            return ["vllm"] if list(args[:1]) == ["serve"] else ["vllm", "serve"]
        if declared:
            return list(declared)
    block_other_engine(draft, image, "its image's entrypoint")
    return ["vllm", "serve"]


def block_other_engine(draft: Draft, evidence: str, what: str) -> None:
    name = next((name for mark, name in _OTHER_ENGINES.items() if mark in evidence.lower()), None)
    found = f"it runs {name}" if name else f"{what} is not known to be vLLM"
    draft.block("unsupported", f"{found}, and a canary runs only vLLM")


def pasted(draft: Draft, texts: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    """The words of flags that reach vLLM through a shell."""
    try:
        return [word for text in texts for word in split_flags(text, variables)]
    except Unreadable:
        draft.block(
            "unsupported", "its flags have an open quote, or a value that only a shell could work out"
        )
        return []


def review_flags(draft: Draft) -> None:
    """Name the flags that will not work in a canary as they do in production."""
    if (draft.flags.value("--nnodes") or "1") != "1":
        draft.block_multi_node("--nnodes")
    if "--lora-modules" in draft.flags:
        draft.note("the canary asks the base model, and none of the LoRA adapters in --lora-modules")
    if draft.spec.get("image"):
        return
    draft.note("it names no image, so the chart's is tested; set spec.image to the one that serves")
    if dropped := remove(draft, lambda name: name in _REMOVED_FROM_VLLM):
        draft.note(f"left out {', '.join(dropped)}, which the vLLM of the chart's image would reject")
    mounted = tuple(
        str(mount.get("mountPath")) for mount in draft.spec.get("pod", {}).get("volumeMounts", ())
    )
    for name in _TAKE_FILES:
        path = draft.flags.value(name) or ""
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
        if (name := flag_name(arg)) and (dropping := bool(is_unwanted(name))):
            removed.append(name)
        if not dropping:
            kept.append(arg)
    draft.args[:] = kept
    return list(dict.fromkeys(removed))


def _program(word: str) -> str:
    name = PurePosixPath(word).name
    return name if re.fullmatch(r"[\w.\[-]{1,40}", name) else "a command"


def _after_vllm(words: Sequence[str]) -> int | None:
    """Where the model and the flags begin."""
    for i, word in enumerate(words):
        is_vllm = _program(word) == "vllm" or word == "vllm.entrypoints.cli.main"
        if is_vllm and "serve" in words[i + 1 : i + 2]:
            return i + 2
        if word == "vllm.entrypoints.openai.api_server" or (word in _WRAPPERS and words[i - 1] == "-m"):
            return i + 1
    return None


def script_flag(words: Sequence[str]) -> int | None:
    """Where the `-c` is, in a command line that hands a script to a shell."""
    if not words or _program(words[0]) not in _SHELLS:
        return None
    return next((i for i, word in enumerate(words[:-1]) if re.fullmatch(r"-[a-z]*c[a-z]*", word)), None)


def _from_script(draft: Draft, words: Sequence[str], variables: Mapping[str, str]) -> Sequence[str]:
    if (at := script_flag(words)) is None:
        return words
    try:
        script = Script(dict(variables), words[at + 2 :]).read(words[at + 1])
    except Unreadable:
        draft.block("unsupported", "its shell script could not be read; write the Preset by hand")
        return []
    commands = [command for command in script.commands if _program(command[0]) not in _HARMLESS]
    engines = [command for command in commands if _after_vllm(command)]
    if not engines:
        block_other_engine(draft, words[at + 1], "its shell script")
        return []
    others = list(dict.fromkeys(_program(command[0]) for command in commands if command not in engines))
    if "ray" in others:
        draft.block_multi_node("ray")
    elif len(engines) > 1 or any(UNKNOWN in word for word in engines[0]):
        draft.block("unsupported", "its shell script works out vLLM's flags as it runs; write them out")
    elif any(name in _INSTALLERS for name in others) or any("pip" in command for command in commands):
        draft.block("unsupported", "its shell script changes the image before vLLM starts; build that in")
    elif others:
        draft.note(f"the canary starts vLLM without the rest of its shell script ({', '.join(others)})")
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
    flags, draft.is_wrapped = Flags(draft.args), True
    if (backend := flags.value("--backend") or "auto") not in ("auto", "vllm"):
        draft.note(
            f"its --backend is {backend[:40]}, which is not carried over: the canary tests vLLM's kernels"
        )
    model_id, folder = take(draft, "--model-id"), take(draft, "--model-dir")
    for theirs, ours in _RENAMED.items():
        if value := take(draft, theirs):
            draft.default_flag(ours, value)
    dropped = remove(draft, _WRAPPERS_OWN.fullmatch)
    without = f", without {', '.join(dropped)}, which vLLM would reject" if dropped else ""
    draft.note(f"the canary runs `vllm serve` in place of {wrapper}{without}")
    return model_id or folder
