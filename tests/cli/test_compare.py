from datetime import UTC, datetime

import pytest

from gpuvet.records.binding import Binding
from gpuvet.records.report import Entry, Run
from gpuvet.records.result import CanaryResult, Engine, sketch_of
from gpuvet_cli.fleet.comparison import compare
from gpuvet_cli.render.comparison_text import write_comparison
from tests.cli.fleets import HOSTILE, prose, text_of


def entry(state="eligible", *, score=-2.0, tokens=200, load=40, kernel="Cutlass", reason="", **fields):
    evidence = CanaryResult(
        verdict="pass" if state == "eligible" else "fail",
        reason=reason,
        engine=Engine(version="0.35.0", kernels=("FLASH_ATTN", kernel)),
        seconds={"load": load},
        sketch=sketch_of([score] * tokens),
        tolerance=0.2,
    )
    run = Run(evidence=evidence, tested_on=Binding(image="engine:1"), tested_at=datetime.now(UTC))
    return Entry(state=state, reason=reason, last_verdict=run, **fields)


def compared(*pairs, alone=0):
    nodes = [(f"n{n}", {"chat": old, "next": new}) for n, (old, new) in enumerate(pairs)]
    return compare("chat", "next", nodes + [(f"only{n}", {"chat": entry()}) for n in range(alone)])


def test_a_candidate_on_two_nodes_is_set_beside_the_whole_fleet():
    result = compared(
        (entry(), entry(score=-2.0625, load=60)),
        (entry(), entry(score=-2.5, load=80, kernel="Marlin")),
        alone=3,
    )
    assert result.answer == "yes"
    assert [(side.verdicts, side.load_seconds) for side in result.presets] == [
        ({"eligible": 5}, 40),
        ({"eligible": 2}, 70),
    ]
    assert [(node.name, node.distance, node.is_far) for node in result.nodes] == [
        ("n1", 0.5, True),
        ("n0", 0.06, False),
    ]
    text = text_of(write_comparison, result)
    assert max(map(len, text.splitlines())) <= 80
    for words in ("Marlin (only here)", "n1 eligible eligible 0.50 40 s, 80 s", "On n1 it is over 0.2"):
        assert words in prose(text)


@pytest.mark.parametrize(
    ("pairs", "answer"),
    [
        ([(entry(), entry("failed")), (entry(), Entry())], "no"),
        ([(entry(), entry("refused")), (entry(), entry())], "no"),
        ([(entry("refused"), entry("refused")), (entry(), entry())], "yes"),
        ([(entry("failed"), entry("failed"))], "no"),
        ([(entry(), Entry())], "unknown"),
        ([(entry(), entry(stale=True))], "unknown"),
        ([], "unknown"),
    ],
)
def test_only_a_candidate_that_passed_and_lost_no_node_is_a_yes(pairs, answer):
    assert compared(*pairs).answer == answer


@pytest.mark.parametrize("candidate", [entry(tokens=180), entry(stale=True), Entry()])
def test_there_is_no_distance_to_another_tokenizer_or_to_an_earlier_version(candidate):
    result = compared((entry(), candidate))
    assert result.nodes[0].distance is None
    assert "It is - where one has no scores" in text_of(write_comparison, result)


def test_what_a_model_wrote_stays_text():
    text = text_of(write_comparison, compared((entry(), entry("failed", reason=HOSTILE, kernel=HOSTILE))))
    assert text.replace("\n", "").isprintable()
    assert "gpuvet explain n0 -p next" in text
