"""How an engine gets its API key, so that its guard can get it the same way."""

import re
from dataclasses import dataclass

from gpuvet.base.schema import Json
from gpuvet.objects.labels import GROUP
from gpuvet.protect.container import KEY_VARIABLE
from gpuvet.stacks.manifests import CORE, Manifests
from gpuvet.stacks.serving import Serving
from gpuvet.stacks.shell import UNKNOWN
from gpuvet.stacks.templates import Template

ANNOTATION = f"{GROUP}/guard-api-key"

_NAME_IT = f"name it with the pod annotation {ANNOTATION}: SECRET/KEY"
_NOT_FOUND = f"could not find where its API key comes from, and the guard cannot pass without it; {_NAME_IT}"
_LITERAL = "its API key is written in the manifest, and is copied to the guard; a Secret would be safer"


@dataclass(frozen=True)
class Key:
    source: Json | None = None
    """A variable's `value` or `valueFrom`."""
    warning: str = ""


def key_of(engine: Serving, template: Template, files: Manifests) -> Key:
    if (given := template.metadata["annotations"][ANNOTATION]).word():
        if not (match := re.fullmatch(r"([a-z0-9][a-z0-9.-]*)/([\w.-]+)", given.word())):
            raise given.wrong("should be SECRET/KEY")
        return Key({"valueFrom": {"secretKeyRef": {"name": match[1], "key": match[2]}}})
    if "--api-key" in engine.flags:
        text = engine.flags.value("--api-key") or UNKNOWN
    elif (text := engine.variables.get(KEY_VARIABLE, f"$({KEY_VARIABLE})")) == "":
        return Key()
    if reference := re.fullmatch(r"\$\(([\w.-]+)\)", text):
        if "valueFrom" in (declared := engine.env.get(reference[1], {})):
            return Key({"valueFrom": declared["valueFrom"]})
        is_needed = "--api-key" in engine.flags or KEY_VARIABLE in engine.env
        return _from_unseen_secret(reference[1], engine, template, files, is_needed)
    return Key(None, _NOT_FOUND) if UNKNOWN in text or "$(" in text else Key({"value": text}, _LITERAL)


def _from_unseen_secret(
    variable: str, engine: Serving, template: Template, files: Manifests, is_needed: bool
) -> Key:
    """The guard takes one key of an envFrom Secret, since the rest may hold a Hub token."""
    candidates = [
        {"name": name, "key": variable.removeprefix(entry["prefix"].word()), "optional": True}
        for entry in engine.container["envFrom"].each()
        if (name := entry.at("secretRef.name").word())
        and variable.startswith(entry["prefix"].word())
        and not files.find(CORE, ["Secret"], name, template.owner.namespace)
    ]
    if not candidates:
        return Key(None, _NOT_FOUND if is_needed else "")
    last = candidates[-1]
    doubt = f"the guard looks for an API key only in {last['name']}, the last Secret of envFrom; "
    doubt += f"if it is in another, {_NAME_IT}"
    return Key({"valueFrom": {"secretKeyRef": last}}, doubt if len(candidates) > 1 else "")
