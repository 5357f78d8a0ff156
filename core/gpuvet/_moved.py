"""Keeps every module and name of an earlier release importable where it was.

An old path gives the very same module as the new one. gpuvet's own code uses no old path or name.
"""

import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# `old module: new module`, or `module:old name: module:new name` with both modules as they are named today.
MOVED = {
    "gpuvet.advice": "gpuvet_cli.fleet.advice",
    "gpuvet.allowance": "gpuvet.records.allowance",
    "gpuvet.assignment": "gpuvet.planner.assignment",
    "gpuvet.background": "gpuvet.base.background",
    "gpuvet.binding": "gpuvet.records.binding",
    "gpuvet.birth": "gpuvet.planner.startup_taint",
    "gpuvet.blockers": "gpuvet.fitting.blockers",
    "gpuvet.capability": "gpuvet.objects.capability",
    "gpuvet.catalog": "gpuvet.gpus.catalog",
    "gpuvet.checkpoint": "gpuvet.models.checkpoint",
    "gpuvet.claims": "gpuvet.gpus.claims",
    "gpuvet.classes": "gpuvet.gpus.accelerator_classes",
    "gpuvet.documents": "gpuvet.base.documents",
    "gpuvet.errors": "gpuvet.base.errors",
    "gpuvet.files": "gpuvet.models.files",
    "gpuvet.fit": "gpuvet.fitting.fit",
    "gpuvet.flags": "gpuvet.engines.flags",
    "gpuvet.footprint": "gpuvet.fitting.footprint",
    "gpuvet.formats": "gpuvet.models.formats",
    "gpuvet.gguf": "gpuvet.models.gguf",
    "gpuvet.gguf_layout": "gpuvet.models.gguf_layout",
    "gpuvet.grouping": "gpuvet_cli.fleet.grouping",
    "gpuvet.hardware": "gpuvet.gpus.reading",
    "gpuvet.hub.download": "gpuvet_canary.engines.vllm.gguf_download",
    "gpuvet.hub.worker": "gpuvet_canary.engines.vllm.gguf_download",
    "gpuvet.identity": "gpuvet.gpus.matching",
    "gpuvet.installation": "gpuvet_cli.fleet.installation",
    "gpuvet.inventory": "gpuvet.gpus.inventory",
    "gpuvet.judge": "gpuvet_canary.judge",
    "gpuvet.judge.agreement": "gpuvet_canary.judge.agreement",
    "gpuvet.judge.answers": "gpuvet_canary.judge.answers",
    "gpuvet.judge.arithmetic": "gpuvet_canary.judge.arithmetic",
    "gpuvet.judge.as_served": "gpuvet_canary.judge.tolerances",
    "gpuvet.judge.causes": "gpuvet.records.causes",
    "gpuvet.judge.debris": "gpuvet_canary.garbage.debris",
    "gpuvet.judge.embeddings": "gpuvet_canary.judge.embeddings",
    "gpuvet.judge.engine_log": "gpuvet_canary.engines.vllm.log",
    "gpuvet.judge.fingerprint": "gpuvet_canary.judge.fingerprint",
    "gpuvet.judge.fixed_text": "gpuvet_canary.judge.fixed_text",
    "gpuvet.judge.gibberish": "gpuvet_canary.garbage.gibberish",
    "gpuvet.judge.late_text": "gpuvet_canary.judge.fixed_text",
    "gpuvet.judge.loops": "gpuvet_canary.garbage.loops",
    "gpuvet.judge.one_word": "gpuvet_canary.garbage.one_word",
    "gpuvet.judge.readings": "gpuvet_canary.judge.readings",
    "gpuvet.judge.runaway": "gpuvet_canary.garbage.runaway",
    "gpuvet.judge.salad": "gpuvet_canary.garbage.salad",
    "gpuvet.judge.tolerances": "gpuvet_canary.judge.tolerances",
    "gpuvet.judge.tool_call": "gpuvet_canary.judge.tool_call",
    "gpuvet.judge.verdict": "gpuvet_canary.judge.verdict",
    "gpuvet.kube.cleanup": "gpuvet_cli.cluster.cleanup",
    "gpuvet.kube.following": "gpuvet_cli.cluster.following",
    "gpuvet.kube.installation": "gpuvet_cli.cluster.installation",
    "gpuvet.kube.lookup": "gpuvet_cli.cluster.lookup",
    "gpuvet.kube.overview": "gpuvet_cli.cluster.snapshot",
    "gpuvet.kube.requests": "gpuvet_cli.cluster.requests",
    "gpuvet.kube.workloads": "gpuvet_cli.cluster.workloads",
    "gpuvet.kv_cache": "gpuvet.models.kv_cache",
    "gpuvet.labels": "gpuvet.objects.labels",
    "gpuvet.lag": "gpuvet_cli.fleet.outdated",
    "gpuvet.memory_advice": "gpuvet.fitting.suggestions",
    "gpuvet.needs": "gpuvet.fitting.needs",
    "gpuvet.node": "gpuvet.objects.node",
    "gpuvet.node_explanation": "gpuvet_cli.fleet.node_explanation",
    "gpuvet.nodepools": "gpuvet.gpus.nodepools",
    "gpuvet.order": "gpuvet.records.request",
    "gpuvet.outliers": "gpuvet_controller.totals.outliers",
    "gpuvet.overrides": "gpuvet.fitting.overrides",
    "gpuvet.overview": "gpuvet_cli.fleet.overview",
    "gpuvet.parallelism": "gpuvet.engines.flags",
    "gpuvet.plan": "gpuvet.planner.plan",
    "gpuvet.pod_explanation": "gpuvet_cli.fleet.pod_explanation",
    "gpuvet.policy": "gpuvet.planner.policy",
    "gpuvet.pools": "gpuvet.fitting.suggestions",
    "gpuvet.preset": "gpuvet.objects.preset",
    "gpuvet.quantization": "gpuvet.models.quantization",
    "gpuvet.redact": "gpuvet.engines.redact",
    "gpuvet.reference": "gpuvet_canary.judge.reference",
    "gpuvet.refusal": "gpuvet_controller.reconcile.refusal",
    "gpuvet.replicas": "gpuvet.planner.replicas",
    "gpuvet.report": "gpuvet.records.report",
    "gpuvet.resolution": "gpuvet.records.preset_status",
    "gpuvet.result": "gpuvet.records.result",
    "gpuvet.runs": "gpuvet.planner.job_progress",
    "gpuvet.schema": "gpuvet.base.schema",
    "gpuvet.selectors": "gpuvet.objects.selectors",
    "gpuvet.settling": "gpuvet_cli.fleet.waiting",
    "gpuvet.sketch": "gpuvet.records.result",
    "gpuvet.sources": "gpuvet.models.sources",
    "gpuvet.spelling": "gpuvet.base.fields",
    "gpuvet.stacks.check": "gpuvet.lint.check",
    "gpuvet.stacks.engine": "gpuvet.stacks.command_line",
    "gpuvet.stacks.fields": "gpuvet.base.fields",
    "gpuvet.stacks.findings": "gpuvet.lint.findings",
    "gpuvet.stacks.judging": "gpuvet.lint.fits",
    "gpuvet.stacks.ome_classes": "gpuvet.lint.ome_classes",
    "gpuvet.stacks.promises": "gpuvet.lint.nodepools",
    "gpuvet.target": "gpuvet.gpus.target",
    "gpuvet.text": "gpuvet.base.text",
    "gpuvet.turns": "gpuvet.planner.next_canary",
    "gpuvet.verdicts": "gpuvet.planner.states",
    "gpuvet.view": "gpuvet.planner.node_view",
    "gpuvet.volumes": "gpuvet.objects.volumes",
    "gpuvet.weights": "gpuvet.models.weights",
    "gpuvet.wording": "gpuvet.base.text",
    "gpuvet.workload": "gpuvet_cli.fleet.workload",
    "gpuvet_canary.client": "gpuvet_canary.engines.vllm.client",
    "gpuvet_canary.cpu_reference": "gpuvet_canary.programs.cpu_reference",
    "gpuvet_canary.engine": "gpuvet_canary.engines.process",
    "gpuvet_canary.examination": "gpuvet_canary.probes.runner",
    "gpuvet_canary.gguf": "gpuvet_canary.engines.vllm.gguf",
    "gpuvet_canary.interpreter": "gpuvet_canary.engines.interpreter",
    "gpuvet_canary.launch": "gpuvet_canary.engines.vllm.launch",
    "gpuvet_canary.layers": "gpuvet_canary.probes",
    "gpuvet_canary.layers.arithmetic": "gpuvet_canary.probes.arithmetic",
    "gpuvet_canary.layers.consistency": "gpuvet_canary.probes.consistency",
    "gpuvet_canary.layers.embedding": "gpuvet_canary.probes.embedding",
    "gpuvet_canary.layers.fingerprint": "gpuvet_canary.probes.fingerprint",
    "gpuvet_canary.layers.known_answer": "gpuvet_canary.probes.known_answer",
    "gpuvet_canary.layers.long_context": "gpuvet_canary.probes.long_context",
    "gpuvet_canary.layers.ranks": "gpuvet_canary.probes.ranks",
    "gpuvet_canary.layers.tools": "gpuvet_canary.probes.tools",
    "gpuvet_canary.products": "gpuvet_canary.programs.matmul",
    "gpuvet_canary.prompts": "gpuvet_canary.probes.prompts",
    "gpuvet_canary.scoring": "gpuvet_canary.engines.vllm.client",
    "gpuvet_canary.server": "gpuvet_canary.engines.vllm.server",
    "gpuvet_canary.subject": "gpuvet_canary.probes.subject",
    "gpuvet_canary.suite": "gpuvet_canary.probes.suite",
    "gpuvet_canary.transport": "gpuvet_canary.engines.transport",
    "gpuvet_canary.warden": "gpuvet_canary.programs.supervisor",
    "gpuvet_canary.wire": "gpuvet_canary.engines.openai.wire",
    "gpuvet_cli.canary_text": "gpuvet_cli.render.canary_text",
    "gpuvet_cli.evidence": "gpuvet_cli.render.evidence",
    "gpuvet_cli.explain_text": "gpuvet_cli.render.explain_text",
    "gpuvet_cli.page": "gpuvet_cli.render.page",
    "gpuvet_cli.status_document": "gpuvet_cli.render.status_document",
    "gpuvet_cli.status_html": "gpuvet_cli.render.status_html",
    "gpuvet_cli.status_text": "gpuvet_cli.render.status_text",
    "gpuvet_controller.admission": "gpuvet_controller.reconcile.admission",
    "gpuvet_controller.cluster": "gpuvet_controller.watching.cluster",
    "gpuvet_controller.comparison": "gpuvet_controller.totals.comparison",
    "gpuvet_controller.election": "gpuvet_controller.runtime.election",
    "gpuvet_controller.events": "gpuvet_controller.reconcile.events",
    "gpuvet_controller.exposition": "gpuvet_controller.monitoring.exposition",
    "gpuvet_controller.fleet": "gpuvet_controller.totals.fleet",
    "gpuvet_controller.fleet_metrics": "gpuvet_controller.monitoring.fleet_metrics",
    "gpuvet_controller.labelling": "gpuvet_controller.reconcile.labelling",
    "gpuvet_controller.ledger": "gpuvet_controller.totals.counters",
    "gpuvet_controller.ledger_metrics": "gpuvet_controller.monitoring.ledger_metrics",
    "gpuvet_controller.metric_labels": "gpuvet_controller.totals.metric_labels",
    "gpuvet_controller.metrics": "gpuvet_controller.monitoring.metrics",
    "gpuvet_controller.node_metrics": "gpuvet_controller.monitoring.node_metrics",
    "gpuvet_controller.nodes": "gpuvet_controller.reconcile.nodes",
    "gpuvet_controller.presets": "gpuvet_controller.reconcile.presets",
    "gpuvet_controller.queue": "gpuvet_controller.runtime.queue",
    "gpuvet_controller.server": "gpuvet_controller.monitoring.server",
    "gpuvet_controller.serving": "gpuvet.kube.replicas",
    "gpuvet_controller.slots": "gpuvet_controller.reconcile.slots",
    "gpuvet_controller.summary": "gpuvet_controller.totals.summary",
    "gpuvet_controller.tokens": "gpuvet_controller.reconcile.tokens",
    "gpuvet_controller.workers": "gpuvet_controller.runtime.workers",
    "gpuvet_controller.workloads": "gpuvet_controller.watching.workloads",
    # Names.
    "gpuvet_canary.engines.vllm.client:WritesNoText": "gpuvet_canary.engines.openai.client:WritesNoText",
    "gpuvet_canary.engines.vllm.client:Generation": "gpuvet_canary.engines.openai.client:Generation",
    "gpuvet_canary.engines.vllm.client:score_end": "gpuvet_canary._retired:score_end",
    "gpuvet_canary.engines.vllm.client:scores_at_once": "gpuvet_canary._retired:scores_at_once",
    "gpuvet_canary.engines.vllm.launch:locate": "gpuvet_canary.engines.launch:locate",
    "gpuvet_canary.engines.vllm.log:without_colour": "gpuvet.base.text:without_colour",
    "gpuvet.engines.flags:token_count": "gpuvet.engines.words:token_count",
    "gpuvet.engines.flags:size": "gpuvet._retired:size",
    "gpuvet.engines.flags:replica_gpus": "gpuvet._retired:replica_gpus",
    "gpuvet.planner.replicas:Replica": "gpuvet.records.replica:Replica",
    "gpuvet_controller.watching.workloads:digest_of": "gpuvet.kube.replicas:digest_of",
    "gpuvet.base.text:without_advice": "gpuvet._retired:without_advice",
    "gpuvet.lint.findings:Finding": "gpuvet.lint.findings:RuleFinding",
    "gpuvet.planner.states:Finding": "gpuvet.planner.states:Decision",
    "gpuvet_cli.fleet.advice:BY_CAUSE": "gpuvet.records.causes:FIXES",
    "gpuvet.models.gguf_layout:config_source": "gpuvet.engines.tokenizer:config_source",
    "gpuvet.models.gguf_layout:tokenizer_source": "gpuvet.engines.tokenizer:tokenizer_source",
}


def _asked_for(old: str) -> str:
    """`from old_package import module` asks for the module under the package's new name."""
    package, _, module = old.rpartition(".")
    return f"{MOVED.get(package, package)}.{module}"


_PATHS = MOVED | {_asked_for(old): new for old, new in MOVED.items() if _asked_for(old) != new}
_WITH_OLD_NAMES = {old.rpartition(":" if ":" in old else ".")[0] for old in _PATHS}


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, _target: object = None) -> ModuleSpec | None:
        if name in _PATHS and (new := importlib.util.find_spec(_PATHS[name])) and new.origin:
            return ModuleSpec(name, _Alias(name, new.origin), origin=new.origin)
        if name in _WITH_OLD_NAMES and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin)
            return spec
        return None


class _Alias(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # An import returns whatever its loader leaves in sys.modules.
        sys.modules[self.name] = importlib.import_module(_PATHS[self.name])


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _give_old_names(module)


def _give_old_names(module: ModuleType) -> None:
    """Its renamed names, also for `import *`, and a package's moved modules as its attributes."""
    own = module.__name__

    def find(name: str) -> object:
        if name == "__all__":
            renamed = [old.partition(":")[2] for old in MOVED if old.startswith(f"{own}:")]
            return [each for each in (*vars(module), *renamed) if not each.startswith("_")]
        if new := MOVED.get(f"{own}:{name}"):
            home, _, name = new.partition(":")
            return getattr(importlib.import_module(home), name)
        if new := _PATHS.get(f"{own}.{name}"):
            return importlib.import_module(new)
        raise AttributeError(f"module {own!r} has no attribute {name!r}")

    vars(module)["__getattr__"] = find


def install() -> None:
    # Behind Python's own finder, the files of a moved package would load a second time.
    sys.meta_path.insert(0, _Finder())
    # The packages whose import has led here.
    for name in _WITH_OLD_NAMES & sys.modules.keys():
        _give_old_names(sys.modules[name])
