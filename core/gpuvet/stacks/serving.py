"""Which container of a pod template serves a model, what it is told, and where it listens."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from gpuvet.base.fields import Fields
from gpuvet.base.schema import Json
from gpuvet.engines.flags import Flags
from gpuvet.stacks import kserve, pods, servers
from gpuvet.stacks.draft import Draft
from gpuvet.stacks.manifests import Manifests
from gpuvet.stacks.servers import Kind, Start
from gpuvet.stacks.shell import UNKNOWN, Script, Unreadable, split_flags
from gpuvet.stacks.templates import Template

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
        return self.flags.facts.reach.is_follower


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
    starts = sorted(
        filter(None, map(servers.start_in, commands)), key=lambda s: s.flags.facts.reach.is_follower
    )
    kind = starts[0].kind if starts else _by_other_signs(container, words)
    if kind is None and not is_certain:
        return None
    start = starts[0] if starts else Start(kind or servers.OTHER, (), tuple(words[words[:1] == ["serve"] :]))
    if template.owner.kind == "LLMInferenceService" and not container["command"]:
        start = replace(
            start, rest=tuple(_pasted([variables.get(kserve.MORE_FLAGS, ""), *start.rest], variables))
        )
    kind, flags = start.kind, start.flags
    positional = start.positional if start.command or not container["command"] else ""
    named = next(filter(None, map(flags.value, servers.MODEL_FLAGS)), positional)
    model = template.model or ("" if re.search(rf"^[-\s]|\$\(|{UNKNOWN}", named) else named)
    reach = flags.facts.reach
    given = reach.port or flags.value("--http-port") or variables.get(kind.port_variable)
    port = _port(container, given, template.port or kind.port)
    prefix = variables.get("KSERVE_OPENAI_ROUTE_PREFIX", "openai").strip("/")
    path = f"/{prefix}" if prefix and kind is servers.KSERVES_OWN else ""
    host = reach.host or kind.host
    return Serving(container, flags, model, port, host, draft.env, variables, kind.key_variable, path)


def _commands(words: list[str], variables: dict[str, str]) -> tuple[list[list[str]], dict[str, str]]:
    if (at := servers.script_at(words)) is None:
        return [words], variables
    files = {f"<{path}": f"$(<{path})" for path in _FILE_READ.findall(words[at])}
    text = _FILE_READ.sub(r"$(<\1)", words[at])
    try:
        script = Script(variables | files, words[at + 1 :]).read(text)
    except Unreadable:
        lines = re.split(r"[;&\n]", re.sub(r"""[$"'`]""", UNKNOWN, text.replace("\\\n", " ")))
        return [line.split() for line in lines], variables
    return script.commands, script.variables


def _by_other_signs(container: Fields, words: Sequence[str]) -> Kind | None:
    if servers.is_beside_an_engine(image := container["image"].word()):
        return None
    kind = servers.kind_of_image(image)
    if kind and not container["command"] and servers.script_at(words) is None:
        return kind
    flags = Flags(words)
    names_a_model = any(flag in flags for flag in (*servers.MODEL_FLAGS, flags.names.served_name))
    listens = container["ports"] or container["readinessProbe"]
    return servers.OTHER if listens and pods.gpu_resources(container) and (kind or names_a_model) else None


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
