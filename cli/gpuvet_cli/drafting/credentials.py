"""Keeping literal secrets out of a Preset, which is cluster scoped and is printed into a pipeline's log."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace

from gpuvet.base.schema import Json
from gpuvet.containers import servers
from gpuvet.engines.redact import Redactor
from gpuvet_cli.drafting import command_line
from gpuvet_cli.drafting.draft import Draft

_KEY_VARIABLE = servers.VLLM.key_variable
_REFERENCE = re.compile(r"\$\([\w.-]+\)")
_PATH = re.compile(r"(?:/[a-z0-9_.-]+)+/?")
_SHORT = 8


def withheld(draft: Draft, secret: str) -> tuple[Json, list[str]]:
    """The Preset's spec, with references to the Secret `secret`, and the warnings that go with it.

    The draft keeps its values: they open a gated repository to `check`, and say what to mask in messages.
    """
    literal = {name: variable["value"] for name, variable in draft.env.items() if variable.get("value")}
    literal = {n: v for n, v in literal.items() if not (_REFERENCE.fullmatch(v) or _PATH.fullmatch(v))}
    redactor = Redactor(literal, draft.args)
    moved = {name: value for name, value in literal.items() if redactor.finds(value)}
    has_key = moved.pop(_KEY_VARIABLE, None) is not None
    env = {name: variable for name, variable in draft.env.items() if not has_key or name != _KEY_VARIABLE}

    overrides = draft.spec.get("overrides", [])
    lists = [draft.args, *(override.get("args", []) for override in overrides)]
    names = draft.dialect.names
    written = {flag for args in lists for flag in _literal_flags(replace(draft, args=args))}
    has_key = has_key or names.api_key in written
    if names.hub_token in written and "valueFrom" not in env.get("HF_TOKEN", {}):
        moved.setdefault("HF_TOKEN", "")
    for name in moved:
        env[name] = {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": name}}}
    args, *others = (_cleaned(draft, args, moved) for args in lists)
    overrides = [o | {"args": a} if "args" in o else o for o, a in zip(overrides, others, strict=True)]

    notes = ["left out its API key, which a canary does not need"] if has_key else []
    if moved:
        options = shlex.join([secret, *(f"--from-literal={name}=VALUE" for name in moved)])
        notes.append(
            f"the value of {', '.join(moved)} is not copied; in the canary's namespace, run: "
            f"kubectl create secret generic {options}"
        )
    left = Redactor({}, args)
    if any(left.finds(arg) for arg in args if not _REFERENCE.search(arg)):
        notes.append("a flag seems to hold a secret, and is copied; put it in a Secret and write $(NAME)")
    return replace(draft, args=args, env=env, spec=draft.spec | {"overrides": overrides}).to_json(), notes


def _literal_flags(draft: Draft) -> set[str]:
    """Of those that hold the API key and the Hub token."""
    flags = draft.flags
    secret = filter(None, (flags.names.api_key, flags.names.hub_token))
    return {flag for flag in secret if not all(map(_REFERENCE.fullmatch, flags.values(flag)))}


def _cleaned(draft: Draft, args: Sequence[str], moved: Mapping[str, str]) -> list[str]:
    copy = replace(draft, args=list(args))
    command_line.remove(copy, _literal_flags(copy).__contains__)
    # $(NAME) was expanded on reading. A short value would match parts of ordinary words.
    for name, value in moved.items():
        if len(value) >= _SHORT:
            copy.args = [arg.replace(value, f"$({name})") for arg in copy.args]
    return copy.args
