"""`python -m bench.fleet --nodes 5000 --presets 20 --json`"""

import argparse
import json
import logging
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from bench.fleet import measures, objects
from bench.fleet.rig import Rig, cpu_seconds, in_threads, peak_mib, say
from gpuvet.kube.resources import NODES, PRESETS
from lab.nvml import H100, nvml_env
from lab.process import Process

TARGETS = {
    "controller_peak_mib": 400,
    "agent_rss_mib": 56,
    "idle_writes": 0,
    "restart_label_changes": 0,
    "rollout_ratio": 3,
    "rollout_with_reports_ratio": 3,
}
_TAKEOVER_BEYOND_LEASE_SECONDS = 15
_FEWEST_NODES_TO_JUDGE_REACTION = 5000
"""In a smaller fleet, the slowest reactions measure the API server's garbage collection."""
_REACTIONS = 100
_QUIET_CPU_SHARE = 0.05


def targets(nodes: int, lease_seconds: float) -> dict[str, float]:
    reaction = {"reaction_ratio_p99": 10} if nodes >= _FEWEST_NODES_TO_JUDGE_REACTION else {}
    return {**TARGETS, **reaction, "takeover_seconds": lease_seconds + _TAKEOVER_BEYOND_LEASE_SECONDS}


def measure(rig: Rig, count: int, presets: int, idle_seconds: float) -> dict[str, float]:
    *nodes, doomed = objects.names(count + 1)
    _seed(rig, [*nodes, doomed], presets)
    stop = threading.Event()
    labels = measures.Labels(rig, stop)
    gpus = [replace(H100, uuid=gpu.uuid) for gpu in objects.inventory(nodes[0]).gpus]
    driver = nvml_env(rig.folder / "nvml", gpus)
    agent = rig.run_agent(nodes[0], driver)

    say("starting the controller")
    first = rig.run_controller()
    _settle(rig, first, count + 1)
    found = {"controller_start_cpu_seconds": cpu_seconds(first)}
    say(f"counting writes for {idle_seconds:g} s")
    writes = _writes(rig)
    time.sleep(idle_seconds)
    found["idle_writes"] = _writes(rig) - writes

    say("restarting the controller, with a standby")
    peak, changes = peak_mib(first), labels.changes.copy()
    rig.stop_controller(first)
    leader = rig.run_controller()
    rig.wait("a leader", lambda: rig.lease().get("holderIdentity"))
    controller = rig.run_controller()
    for replica in (leader, controller):
        rig.wait("a replica to be ready", partial(_is_ready, rig, replica))
    _settle(rig, leader, count + 1)
    peak = max(peak, peak_mib(leader))

    say("killing the leader")
    found["lease_seconds"] = rig.lease()["leaseDurationSeconds"]
    changes_on_doomed = labels.changes[doomed] - changes[doomed]
    found["takeover_seconds"] = measures.takeover(rig, labels, leader, doomed, "preset-0")
    rig.client.delete(NODES, doomed)
    _settle(rig, controller, count)
    found["restart_label_changes"] = changes_on_doomed + sum(labels.changes[n] - changes[n] for n in nodes)

    say("timing reactions")
    ours, bare = measures.reaction(rig, labels, nodes[-_REACTIONS:], "preset-0")
    found |= {
        "reaction_ratio_p99": ours / bare,
        "reaction_ms_p99": ours * 1000,
        "bare_patch_ms_p99": bare * 1000,
    }

    say("timing a bare patch loop, and a new Preset")
    bare = measures.bare_rollout(rig, labels, nodes)
    _settle(rig, controller, count)
    cpu = cpu_seconds(controller)
    started, ours = time.monotonic(), measures.rollout(rig, labels, nodes)
    settled = _settle(rig, controller, count) - started
    found |= {"rollout_ratio": ours / bare, "rollout_seconds": ours, "bare_loop_seconds": bare}
    found["rollout_with_reports_ratio"] = settled / bare
    found["rollout_controller_cpu_seconds"] = cpu_seconds(controller) - cpu
    found |= {"controller_peak_mib": max(peak, peak_mib(controller)), "agent_rss_mib": peak_mib(agent)}
    found["nvml_reader_mib"] = _reader_mib(driver)
    stop.set()
    return {key: round(found[key], 1) for key in (*TARGETS, *sorted(found.keys() - TARGETS))}


def _seed(rig: Rig, nodes: list[str], presets: int) -> None:
    say(f"storing {presets} Presets, and {len(nodes)} judged nodes")
    for number in range(presets):
        rig.client.create(PRESETS, objects.preset(f"preset-{number}"))
    resolver = rig.run_controller()
    rig.wait("the Presets' status", lambda: all(preset.is_resolved for preset in rig.presets()))
    rig.stop_controller(resolver)
    in_threads(partial(rig.add_judged_node, presets=rig.presets()), nodes)


def _is_ready(rig: Rig, controller: Process) -> bool:
    return rig.page(controller, "/readyz") is not None


def _settle(rig: Rig, controller: Process, nodes: int) -> float:
    """Returns the time at which the controller, having seen every node, went quiet. Then it is scraped."""

    def is_quiet() -> float | None:
        started, before = time.monotonic(), cpu_seconds(controller)
        time.sleep(2)
        return started if cpu_seconds(controller) - before < 2 * _QUIET_CPU_SHARE else None

    def has_counted() -> bool:
        counts = [preset.status.nodes for preset in rig.presets()]
        return all(count and sum(dict(count).values()) == nodes for count in counts)

    rig.wait("every node to be counted", has_counted)
    since = rig.wait("the controller to go quiet", is_quiet)
    rig.wait("its metrics", lambda: "gpuvet_preset_nodes{" in (rig.page(controller, "/metrics") or ""))
    return since


def _reader_mib(env: dict[str, str]) -> float:
    """The agent's child, which lives for a tenth of a second at each reading."""
    script = "import gpuvet_agent.nvml as n; n.read(); print(open('/proc/self/status').read())"
    status = subprocess.run(
        [sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True
    )
    return int(status.stdout.partition("VmHWM:")[2].split()[0]) / 1024


def _writes(rig: Rig) -> int:
    return sum(":gpuvet:" in write.user and write.kind != "leases" for write in rig.plane.writes())


def main() -> int:
    parser = argparse.ArgumentParser(description="Measure the controller and the agent on a large fleet.")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--presets", type=int, default=20)
    parser.add_argument("--idle-seconds", type=float, default=60)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.nodes < 2 or options.presets < 1:
        parser.error("give at least 2 nodes and 1 preset")
    with tempfile.TemporaryDirectory(prefix="fleet-") as folder:
        rig = Rig(Path(folder))
        try:
            rig.start()
            found = measure(rig, options.nodes, options.presets, options.idle_seconds)
        finally:
            # The watch on the Nodes would complain of the API server's end.
            logging.disable()
            rig.stop()
    limits = targets(options.nodes, found["lease_seconds"])
    missed = [key for key, target in limits.items() if found[key] > target]
    if options.json:
        size = {"nodes": options.nodes, "presets": options.presets}
        print(json.dumps({**size, **found, "missed": missed}, indent=2))
    else:
        for key, value in found.items():
            target = f"  target {limits[key]:g}" if key in limits else ""
            print(f"{key:32}{value:>9g}{target}{'  MISSED' if key in missed else ''}")
    return 1 if missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
