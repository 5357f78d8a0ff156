import pytest

from gpuvet.gpus.catalog import load_catalog
from gpuvet.gpus.target import target_of_instance_type
from gpuvet_controller.reconcile.refusal import Place, refusing_types, why_nowhere
from tests.planner.world import resolved

G5, G6 = (target_of_instance_type(name, load_catalog()) for name in ("g5.xlarge", "g6.xlarge"))
REFUSED, FAILED = Place(G5, "refused", "too old"), Place(G6, "failed", "gibberish")


@pytest.mark.parametrize(
    ("nodes", "pools", "blocked"),
    [
        ([REFUSED, FAILED], [], True),
        ([], [Place(G5)], True),
        ([FAILED], [Place(G6)], True),
        ([REFUSED, Place(G5)], [], True),
        ([], [], False),
        ([REFUSED], [Place(G6)], False),
        ([REFUSED], [Place(None)], False),
        ([REFUSED, Place(G6)], [], False),
        ([REFUSED, Place(G6, "error", "no download")], [], False),
    ],
)
def test_only_certainty_about_every_place_blocks(nodes, pools, blocked):
    assert bool(why_nowhere(resolved(formats=("fp8",)), nodes, pools, load_catalog())) is blocked


def test_a_type_refuses_by_its_fit_or_a_failure_and_not_by_one_nodes_claim():
    preset, mislabelled = resolved(formats=("fp8",)), Place(G6, "refused", "claim mismatch")
    assert refusing_types(preset, [REFUSED, mislabelled], load_catalog()) == ("g5.xlarge",)
    assert refusing_types(preset, [FAILED], load_catalog()) == ("g6.xlarge",)


def test_a_pool_that_the_canary_may_try_does_not_block():
    assert why_nowhere(resolved(formats=("fp8",), fallback="test"), [], [Place(G5)], load_catalog()) is None
