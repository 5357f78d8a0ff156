"""The fit of a config.json with weights of some size, with no files behind them."""

from gpuvet.fitting.fit import judge_fit
from gpuvet.fitting.footprint import footprint
from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.target import target_of_instance_type
from gpuvet.models.checkpoint import summarise
from gpuvet.models.files import Files
from gpuvet.objects.preset import PresetSpec


def checkpoint(config, gib=15, beside=()):
    sizes = dict.fromkeys(("config.json", *beside), 1) | {"model.safetensors": gib and gib * 2**30}
    return summarise(Files("m", sizes, lambda _: config))


def sized(config, args="", gib=15, **fields):
    return footprint(checkpoint(config, gib), PresetSpec(model="m", args=args.split(), **fields))


def judged(config, args="", pool="p5.48xlarge", gib=15, beside=(), **fields):
    spec, catalog = PresetSpec(model="m", args=args.split(), **fields), load_catalog()
    target = target_of_instance_type(pool, catalog)
    return judge_fit("demo", checkpoint(config, gib, beside), spec, target, catalog)
