"""Which container of a pod template serves a model, what it is told, and where it listens."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json
from gpuvet.engines.flags import Flags, flag_name
from gpuvet.stacks import command_line, pods
from gpuvet.stacks.draft import Draft
from gpuvet.stacks.manifests import Manifests
from gpuvet.stacks.shell import UNKNOWN, Script, Unreadable, split_flags
from gpuvet.stacks.templates import Template


@dataclass(frozen=True)
class _Kind:
    command: str
    """Matches the words that start it."""
    image: str
    """Matches an image whose entrypoint starts it."""
    port: int
    host: str = ""
    """Where it listens with no --host, if not everywhere."""
    key_variable: str = "VLLM_API_KEY"
    port_variable: str = ""


_KSERVES_OWN = _Kind("huggingfaceserver", "huggingfaceserver", 8080)
_KINDS = (
    _Kind(
        r"(vllm|vllm\.entrypoints\.cli\.main) serve|vllm\.entrypoints\.openai\.api_server|vllm_tgis_adapter",
        r"vllm|llm-d-(cuda|cpu|rocm|xpu|aws)|^llm-d$",
        8000,
    ),
    _Kind(r"sglang\.launch_server|sglang serve", "sglang", 30000, "127.0.0.1"),
    _KSERVES_OWN,
    _Kind(r"vllm/inference_api\.py", "^kaito-", 5000),
    _Kind("llama-server", r"^llama\.cpp", 8080, key_variable="LLAMA_API_KEY", port_variable="LLAMA_ARG_PORT"),
    _Kind(
        "text-generation-launcher",
        "text-generation-inference",
        80,
        key_variable="API_KEY",
        port_variable="PORT",
    ),
    _Kind("trtllm-serve", "^$", 8000, "localhost"),
    _Kind("ollama serve", "^ollama$", 11434),
)
_OTHER = _Kind("", "", 0)
_BESIDE_AN_ENGINE = re.compile(r"rout|schedul|sidecar|proxy|operator|controller|gateway|bench|exporter|rag")
_MODEL_FLAGS = ("--model", "--model-path", "--model-id", "--model-dir")
_PORT_FLAGS = ("--port", "--http-port")
_MORE_FLAGS = "VLLM_ADDITIONAL_ARGS"
_READ_WITH_NO_DEFAULT = re.compile(r"\$(?:\{?|\((?=[A-Z_]+\)))([A-Za-z_]\w*)\b(?!:?[-=])")
_FILE_READ = re.compile(r"""\$\((?:cat +|< *)["']?(/[\w./-]+)["']?\)""")


@dataclass(frozen=True)
class Serving:
    container: Fields
    flags: Flags
    model: str
    """Empty where the manifest does not tell."""
    port: int
    """0 where the manifest does not tell."""
    host: str
    env: Mapping[str, Json]
    """The container's variables, as they are declared."""
    variables: Mapping[str, str]
    """Their values once its script has run. One that only the cluster knows is `$(NAME)`, or `$(<FILE)`."""
    key_variable: str
    """The one that it takes its API key from, where no flag gives it."""
    path: str
    """What comes before `/v1` in its routes."""

    @property
    def is_follower(self) -> bool:
        """Whether it is a later node of a multi-node replica, which answers no request."""
        return _is_follower(self.flags)


def serving_in(
    template: Template, files: Manifests, ignored: str = "", is_certain: bool = False
) -> Serving | None:
    """With `is_certain`, the user says that the pod serves, so its likeliest container will do."""
    if template.engine is not None:
        return _read(template, template.engine, files, True)
    containers = [c for c in template.spec["containers"].each() if c["name"].word() != ignored]
    containers.sort(key=lambda container: not pods.gpu_resources(container))
    found = next(filter(None, (_read(template, c, files, False) for c in containers)), None)
    return found or (_read(template, containers[0], files, True) if is_certain and containers else None)


def port_in(text: str | None) -> int:
    """0 for what is no port."""
    return int(text) if text and re.fullmatch(r"[0-9]{1,5}", text) and int(text) < 2**16 else 0


def declared_ports(container: Fields) -> list[int]:
    return [port["containerPort"].count() for port in container["ports"].each()]


def _read(template: Template, container: Fields, files: Manifests, is_certain: bool) -> Serving | None:
    draft = Draft(template.owner)
    variables = pods.read_env(draft, container, files)
    words = [word for part in ("command", "args") for word in pods.expanded(container[part], variables)]
    if container["envFrom"]:
        variables = {n: f"$({n})" for n in _READ_WITH_NO_DEFAULT.findall(" ".join(words))} | variables
    commands, variables = _commands(words, variables)
    # A script that the leader and its workers share starts one or the other.
    started = sorted(_started(commands), key=lambda one: _is_follower(Flags(one[1])))
    kind, rest = started[0] if started else (None, words)
    if kind is None and not (kind := _by_other_signs(container, words) or (_OTHER if is_certain else None)):
        return None
    if template.owner.kind == "LLMInferenceService" and not container["command"]:
        rest = _pasted([variables.get(_MORE_FLAGS, ""), *rest], variables)
    flags = Flags(rest)
    positional = rest[0] if rest and not flag_name(rest[0]) and rest != words[: len(rest)] else ""
    if not container["command"] and rest == words:
        positional = next((word for word in rest[: 1 + (rest[:1] == ["serve"])] if word != "serve"), "")
    named = next(filter(None, map(flags.value, _MODEL_FLAGS)), positional)
    model = template.model or ("" if re.search(rf"^[-\s]|\$\(|{UNKNOWN}", named) else named)
    host = flags.value("--host") or kind.host
    given = next(filter(None, map(flags.value, _PORT_FLAGS)), variables.get(kind.port_variable))
    port = _port(container, given, template.port or kind.port)
    prefix = variables.get("KSERVE_OPENAI_ROUTE_PREFIX", "openai").strip("/") if kind is _KSERVES_OWN else ""
    path = f"/{prefix}" if prefix else ""
    return Serving(container, flags, model, port, host, draft.env, variables, kind.key_variable, path)


def _is_follower(flags: Flags) -> bool:
    return "--headless" in flags or bool(flags.number("--node-rank"))


def _commands(words: list[str], variables: dict[str, str]) -> tuple[list[list[str]], dict[str, str]]:
    if (at := command_line.script_flag(words)) is None:
        return [words], variables
    files = {f"<{path}": f"$(<{path})" for path in _FILE_READ.findall(words[at + 1])}
    text = _FILE_READ.sub(r"$(<\1)", words[at + 1])
    try:
        script = Script(variables | files, words[at + 2 :]).read(text)
    except Unreadable:
        lines = re.sub(r"""[$"'`]""", UNKNOWN, text.replace("\\\n", " ")).splitlines()
        return [line.split() for line in lines], variables
    return script.commands, script.variables


def _started(commands: Sequence[list[str]]) -> Iterator[tuple[_Kind, list[str]]]:
    """Each engine that one of these starts, and the words that it is given."""
    for words in commands:
        if words[:1] in (["echo"], ["printf"], ["pip"], ["pkill"], ["pgrep"]):
            continue
        for end in range(1, min(len(words), 16) + 1):
            head = " ".join(words[max(0, end - 2) : end])
            if kind := next((k for k in _KINDS if re.search(rf"(^|[ /])({k.command})$", head)), None):
                yield kind, words[end:]
                break


def _by_other_signs(container: Fields, words: Sequence[str]) -> _Kind | None:
    image = re.split("[:@]", container["image"].word().rpartition("/")[2])[0].lower()
    if not image or _BESIDE_AN_ENGINE.search(image):
        return None
    kind = next((kind for kind in _KINDS if re.search(kind.image, image)), None)
    runs_entrypoint = not container["command"] and command_line.script_flag(words) is None
    if kind and runs_entrypoint:
        return kind
    names_a_model = any(flag in Flags(words) for flag in (*_MODEL_FLAGS, "--served-model-name"))
    listens = container["ports"] or container["readinessProbe"]
    return _OTHER if listens and pods.gpu_resources(container) and (kind or names_a_model) else None


def _pasted(texts: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    """KServe pastes flags into a script, so one argument may hold several."""
    words: list[str] = []
    for text in texts:
        split = [text] if text else []
        with suppress(Unreadable):
            split = split_flags(text, variables) if text.startswith("-") else split
        words += split
    return words


def _port(container: Fields, given: str | None, usual: int) -> int:
    if port := port_in(given):
        return port
    declared = declared_ports(container)
    if not given and usual in declared:
        return usual
    by_name = {port["name"].word(): port["containerPort"].count() for port in container["ports"].each()}
    probed = container.at("readinessProbe.httpGet.port").word()
    return port_in(probed) or by_name.get(probed) or next(iter(declared), 0 if given else usual)
