"""All that a vendor may need to know of one node. Nothing here is masked yet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from gpuvet.base.schema import Json
from gpuvet.engines.redact import Redactor
from gpuvet.records.preset_status import ResolvedPreset
from gpuvet.records.report import Report
from gpuvet_cli.fleet.node_explanation import NodeExplanation


@dataclass(frozen=True)
class NodeEvidence:
    taken_at: datetime
    explanation: NodeExplanation
    node: Json
    report: Report | None
    presets: Sequence[ResolvedPreset]
    """All in the cluster, since any of their secrets may be in a log."""
    events: Sequence[Json]
    pods: Sequence[Json]
    logs: Mapping[str, str]
    missing: Mapping[str, str]
    """Why each part could not be read."""

    def redactor(self) -> Redactor:
        """A value from a Secret is never read here. The canary masks those in its own log."""
        containers = [container for pod in self.pods for container in pod["spec"]["containers"]]
        specs = [*(preset.spec.to_json() for preset in self.presets), *containers]
        specs += [override for spec in specs for override in spec.get("overrides", ())]
        variables = [variable for spec in specs for variable in spec.get("env", ())]
        # Two Presets may give one name different values.
        env = {f"{one['name']}_{number}": one.get("value", "") for number, one in enumerate(variables)}
        args = [word for spec in specs for word in (*spec.get("command", ()), *spec.get("args", ()), "--end")]
        return Redactor(env, args)
