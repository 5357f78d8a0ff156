"""Writes the manifests and reference pages that are derived from others. `make manifests` runs it."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

import yaml

from lab.install import MANIFESTS, NAMESPACE
from lab.tools import TOOLS_BIN, installed
from scripts import alerts, causes_page, dashboard
from scripts.crds import definitions
from scripts.values_schema import values_schema

_CHART = MANIFESTS / "chart"
_HEADER = "# Written by `make manifests`. Do not edit.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def generated() -> Iterator[tuple[Path, str]]:
    """Each file with its text. A later one is made from the earlier ones as they are on disk."""
    for crd in definitions():
        path = _CHART / "templates" / "crds" / f"{crd['spec']['names']['plural']}.yaml"
        yield path, _HEADER + yaml.dump(crd, Dumper=_Dumper, sort_keys=False)
    for folder in (MANIFESTS / "monitoring", _CHART / "files"):
        yield folder / "alerts.yaml", _HEADER + alerts.as_text()
        yield folder / "dashboard.json", dashboard.as_text()
    schema = values_schema(yaml.safe_load((_CHART / "values.yaml").read_text()))
    yield _CHART / "values.schema.json", json.dumps(schema, indent=2) + "\n"
    yield MANIFESTS / "install.yaml", _HEADER + _plain_install()
    yield MANIFESTS.parent / "docs" / "causes.md", causes_page.as_text()


def _plain_install() -> str:
    command = [installed(TOOLS_BIN / "helm"), "template", "gpuvet", _CHART, "-n", NAMESPACE, "--no-hooks"]
    chart = subprocess.run([*map(str, command)], stdout=subprocess.PIPE, text=True, check=True).stdout
    return f"apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {NAMESPACE}\n{chart}"


if __name__ == "__main__":
    for path, text in generated():
        path.write_text(text)
