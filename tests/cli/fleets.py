"""Fleets that the planner has judged, as the commands would read them."""

from dataclasses import replace

from gpuvet.gpus.inventory import Inventory
from gpuvet.kube.objects import stored_from
from gpuvet.records.report import Report
from gpuvet.records.result import CanaryResult, Engine, Probe
from gpuvet_cli.cluster.snapshot import Snapshot
from gpuvet_cli.fleet.installation import Installation
from gpuvet_cli.invocation import Invocation
from gpuvet_cli.render.page import Page
from tests.agent.machines import L4
from tests.planner.world import World

HOSTILE = "\x1b[2J[bold red]<script>alert(1)</script>\u202e"
ALLOWED = {"allow.gpuvet.io/chat": '{"until": "2026-01-02T00:00:00Z", "reason": "ticket 7"}'}


def passed(cards=(L4,), **options):
    return World(cards, **options).run("pass")


def failed(wrote="zq zq zq", **options):
    probes = (
        Probe(name="arithmetic", outcome="pass", figure=0.002, limit=0.05),
        Probe(name="known-answer", outcome="fail", detail="no working model writes this", excerpt=wrote),
    )
    engine = Engine(version="0.35.0", kernels=("linear: Marlin",), fallbacks=("FP8 runs through Marlin",))
    result = CanaryResult(
        verdict="fail", cause="Gibberish", reason=f"it wrote {wrote}", probes=probes, engine=engine
    )
    return World(**options).run("fail", message=result.termination_message())


def snapshot(installation=None, **worlds):
    """The Presets are those of the first world."""

    def stored(model, name, world, value):
        owner = {"kind": "Node", "uid": world.node.uid}
        metadata = {"name": name, "resourceVersion": "1", "ownerReferences": [owner]}
        return stored_from(model, {"metadata": metadata, "status": value and value.to_json()})

    return Snapshot(
        next((world.presets for world in worlds.values()), []),
        {name: replace(world.node, name=name) for name, world in worlds.items()},
        {name: stored(Inventory, name, world, world.inventory) for name, world in worlds.items()},
        {name: stored(Report, name, world, world.report) for name, world in worlds.items()},
        installation or Installation(),
        World().now,
    )


def text_of(write, subject, *, coloured=False, context=None, **options):
    page = Page(Invocation(context=context), 80, coloured=coloured)
    write(page, subject, **options)
    return str(page)


def prose(text):
    return " ".join(text.replace("\\\n", "").split())
