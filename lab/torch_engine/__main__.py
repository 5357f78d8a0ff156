"""Takes one order a line on standard input, answers each with a line, and ends when the input does."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from pathlib import Path

from lab.stand_in import handler_of, listening
from lab.torch_engine.api import Api
from lab.torch_engine.network import Network
from lab.torch_engine.recipe import Recipe, Storage
from lab.torch_engine.scheduler import Scheduler
from lab.torch_engine.storage import stored_as
from lab.torch_engine.weight_faults import with_fault
from lab.torch_engine.weights import Weights

_loaded = cache(Weights.load)


@lru_cache(maxsize=3)
def _checkpoint(folder: Path, kind: Storage | None) -> Weights:
    return stored_as(_loaded(folder), kind) if kind else _loaded(folder)


def _serve_until_next_order(weights: Weights, recipe: Recipe) -> str:
    scheduler = Scheduler(Network(weights, recipe))
    api = Api(recipe.model, weights.folder, scheduler)
    with listening(handler_of(api.answer)) as url, ThreadPoolExecutor(1) as reader:
        print(url, flush=True)
        order = reader.submit(sys.stdin.readline)
        order.add_done_callback(lambda _: scheduler.stop())
        # A second thread that used torch would get a pool of its own, and the two would slow each other.
        scheduler.work()
    return order.result()


def main() -> None:
    line = sys.stdin.readline()
    while line:
        order = json.loads(line)
        recipe = Recipe(**order["recipe"])
        weights = _checkpoint(Path(order["folder"]), recipe.weights)
        if target := order["save"]:
            with_fault(weights, recipe).save(Path(target))
            print(target, flush=True)
            line = sys.stdin.readline()
        else:
            line = _serve_until_next_order(weights, recipe)


if __name__ == "__main__":
    main()
