import json
import re
import subprocess

import yaml

from gpuvet.records import guard
from gpuvet_canary.guard.metrics import GuardMetrics
from gpuvet_canary.guard.state import State
from lab.install import MANIFESTS
from lab.prometheus import RULES
from lab.tools import ROOT, TOOLS_BIN


def rendered(*values):
    flags = [f"--set=monitoring.{value}" for value in values]
    command = [TOOLS_BIN / "helm", "template", "gpuvet", MANIFESTS / "chart", "-n", "gpuvet", *flags]
    objects = yaml.safe_load_all(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    return {(item["kind"], item["metadata"]["name"]): item for item in objects if item}


def test_the_chart_ships_the_plain_dashboard_and_needs_no_operator_by_default():
    objects = rendered("dashboard.namespace=grafana")
    shipped = objects["ConfigMap", "gpuvet-dashboard"]
    plain = (MANIFESTS / "monitoring" / "dashboard.json").read_text()
    assert json.loads(shipped["data"]["gpuvet.json"]) == json.loads(plain)
    assert shipped["metadata"]["namespace"] == "grafana"
    assert shipped["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert not {kind for kind, _ in objects} & {"PodMonitor", "PrometheusRule"}


def test_the_operators_objects_hold_the_plain_rules_and_find_the_controllers_port():
    objects = rendered("podMonitor.enabled=true", "prometheusRule.enabled=true", "dashboard.enabled=false")
    assert objects["PrometheusRule", "gpuvet"]["spec"] == yaml.safe_load(RULES.read_text())
    monitor = objects["PodMonitor", "gpuvet"]["spec"]
    pod = objects["Deployment", "gpuvet-controller"]["spec"]["template"]
    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert monitor["podMetricsEndpoints"][0]["port"] == pod["spec"]["containers"][0]["ports"][0]["name"]
    assert ("ConfigMap", "gpuvet-dashboard") not in objects


def test_guards_are_scraped_in_every_namespace_and_cannot_pass_for_another():
    monitor = rendered("podMonitor.enabled=true")["PodMonitor", "gpuvet-guards"]["spec"]
    (endpoint,) = monitor["podMetricsEndpoints"]
    assert monitor["namespaceSelector"] == {"any": True}
    assert monitor["selector"]["matchExpressions"] == [{"key": guard.LABEL, "operator": "Exists"}]
    assert (endpoint["port"], endpoint.get("honorLabels")) == (guard.PORT_NAME, None)
    assert not re.fullmatch(endpoint["metricRelabelings"][0]["regex"], "gpuvet_preset_nodes")


def test_every_alert_points_to_its_entry_in_the_runbook():
    headings = re.findall(r"^## (\w+)$", (ROOT / "docs" / "runbook.md").read_text(), re.MULTILINE)
    rules = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    assert {rule["alert"]: rule["annotations"]["runbook"] for rule in rules} == {
        heading: f"docs/runbook.md#{heading.lower()}" for heading in headings
    }


def test_the_manual_lists_exactly_the_metrics_that_are_served():
    controller = ROOT / "controller" / "gpuvet_controller"
    sources = [*controller.rglob("*metrics.py"), controller / "totals" / "counters.py"]
    served = {name for path in sources for name in re.findall(r'"(gpuvet_\w+)"', path.read_text())}
    assert (
        set(re.findall(r"`(gpuvet_(?!guard_)\w+)`", (ROOT / "docs/reference/metrics.md").read_text()))
        == served
    )


def test_the_manual_lists_exactly_the_metrics_that_a_guard_serves():
    served = re.findall(r"# TYPE (\w+)", GuardMetrics().text(State().memory.said, State()).decode())
    assert set(re.findall(r"`(gpuvet_guard_\w+)`", (ROOT / "docs/reference/metrics.md").read_text())) == set(
        served
    )
