import json
import math

import pytest

from gpuvet.base.errors import BadInput
from gpuvet.engines.flags import Flags
from gpuvet.hub import read_checkpoint
from gpuvet.models.formats import FORMATS
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.causes import Cause
from gpuvet_canary.judge import agreement, fingerprint
from gpuvet_canary.judge.limits import apply_limits
from gpuvet_canary.judge.readings import CUTS, halves_of, shortened
from gpuvet_canary.judge.reference import new_reference
from gpuvet_canary.judge.tolerances import tolerances_as_served, tolerances_for

PLAIN = tolerances_for((), "bfloat16")
FP8 = tolerances_for(("fp8",), "bfloat16")
UNKNOWN = tolerances_for(None, None)
SCORES = [-2.0] * 200
REFERENCE = new_reference("acme/chat", None, range(200), SCORES)


def under_limits(judge):
    """The judge, with the tolerances as a further argument."""
    return lambda *given: apply_limits(judge(*given[:-1]), lambda: given[-1])


judge_agreement = under_limits(agreement.judge_agreement)
judge_fingerprint = under_limits(fingerprint.judge_fingerprint)
judge_readings = under_limits(fingerprint.judge_readings)


def moved(scores, by):
    return [score + by * (-1) ** at for at, score in enumerate(scores)]


def test_coarser_arithmetic_gets_a_wider_tolerance():
    fp4 = tolerances_for(("nvfp4",), "bfloat16")
    assert PLAIN.fingerprint < FP8.fingerprint < fp4.fingerprint
    assert PLAIN.agreement < FP8.agreement < fp4.agreement


def test_few_bits_in_the_weights_alone_widen_nothing():
    assert tolerances_for(("int-weight-only",), "bfloat16") == PLAIN


def test_an_fp8_kv_cache_widens_the_tolerance():
    assert tolerances_for((), "bfloat16", fp8_kv_cache=True) == FP8


@pytest.mark.parametrize(
    ("weights", "inputs", "is_tighter"),
    [
        ("channel", {"strategy": "token"}, True),
        ("channel", None, True),
        ("channel", {"strategy": "tensor"}, False),
        ("channel", {"dynamic": False}, False),
        ("tensor", {"strategy": "token"}, False),
    ],
)
def test_fp8_may_leave_less_bias_where_its_scales_are_fine(tmp_path, weights, inputs, is_tighter):
    group = {"weights": {"type": "float", "num_bits": 8, "strategy": weights}, "input_activations": inputs}
    config = {"dtype": "bfloat16", "quantization_config": {"config_groups": {"group_0": group}}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    checkpoint = read_checkpoint(PresetSpec(model=str(tmp_path)))
    assert (tolerances_as_served(checkpoint, Flags([]), None) < FP8) == is_tighter


def test_the_coarsest_of_several_formats_decides():
    assert tolerances_for(("int-weight-only", "fp8"), "bfloat16") == FP8


def test_what_is_not_known_gets_the_widest_tolerance():
    assert tolerances_for(("something-new",), "float16") == UNKNOWN
    assert all(tolerances_for((name,), None).fingerprint <= UNKNOWN.fingerprint for name in FORMATS)


def test_a_presets_tolerance_replaces_the_fingerprints_and_only_widens_agreement():
    tight, wide = (tolerances_for(("fp8",), None, override=value) for value in (0.01, 3))
    assert (tight.fingerprint, tight.agreement) == (0.01, FP8.agreement)
    assert (wide.fingerprint, wide.agreement, wide.averaged(noise=0)) == (3, 3, 3)


@pytest.mark.parametrize("dtype", ["float32", "float16", None])
def test_weights_that_bfloat16_would_round_may_leave_more_bias(dtype):
    assert tolerances_for((), dtype).bias > PLAIN.bias


def test_every_reading_keeps_the_opening_token_and_the_same_end():
    readings = shortened(tuple(range(100)))
    assert {(reading[0], *reading[-75:]) for reading in readings} == {(0, *range(25, 100))}
    assert len(set(readings)) == len(CUTS)


def test_the_limit_for_an_average_grows_with_the_noise_in_its_readings():
    pinned, change = halves_of([SCORES] * 8), PLAIN.bias * 1.2
    steady = judge_readings([moved(SCORES, change)] * 8, pinned, PLAIN)
    noisy = judge_readings([moved(SCORES, 4 * change), SCORES, SCORES, SCORES] * 2, pinned, PLAIN)
    assert (steady.figure, steady.outcome, noisy.outcome) == (noisy.figure, "fail", "pass")


def test_garbage_in_one_reading_is_not_taken_for_noise():
    readings = [[-12.0] * 200, *[SCORES] * 7]
    assert judge_readings(readings, halves_of([SCORES] * 8), UNKNOWN).outcome == "fail"


def test_one_impossible_token_does_not_decide_an_average():
    readings = [[*SCORES[1:], -9999], *[SCORES] * 7]
    assert judge_readings(readings, halves_of([SCORES] * 8), PLAIN).figure < 0.02


def test_the_same_change_passes_in_fp8_and_fails_in_16_bits():
    scores = moved(SCORES, (PLAIN.fingerprint + FP8.fingerprint) / 2)
    assert judge_fingerprint(scores, REFERENCE, FP8).outcome == "pass"
    finding = judge_fingerprint(scores, REFERENCE, PLAIN)
    assert (finding.outcome, finding.cause, finding.limit) == ("fail", Cause.FINGERPRINT, PLAIN.fingerprint)


def test_one_impossible_token_does_not_decide_a_fingerprint():
    assert judge_fingerprint([-9999, *SCORES[1:]], REFERENCE, PLAIN).outcome == "pass"


def test_another_number_of_tokens_is_bad_input_and_no_failure():
    with pytest.raises(BadInput, match="another tokenizer"):
        judge_fingerprint(SCORES[1:], REFERENCE, PLAIN)


def test_logits_are_not_compared_with_a_reference():
    assert judge_fingerprint([14.0] * 200, REFERENCE, PLAIN).outcome == "skipped"


def test_nan_fails_every_judgement():
    scores = [math.nan, *SCORES[1:]]
    assert judge_fingerprint(scores, REFERENCE, UNKNOWN).cause == Cause.NOT_A_NUMBER
    assert judge_readings([SCORES, scores], halves_of([SCORES] * 2), UNKNOWN).cause == Cause.NOT_A_NUMBER
    assert judge_agreement("alone", [SCORES], [scores], UNKNOWN).cause == Cause.NOT_A_NUMBER


def test_one_corrupt_request_of_a_burst_is_not_averaged_away():
    decoded = [SCORES[:12]] * 7
    finding = judge_agreement("in a batch", decoded, [*decoded[1:], moved(decoded[0], 0.5)], PLAIN)
    assert (finding.outcome, finding.cause) == ("fail", Cause.INCONSISTENT)
    assert "disagreed with itself in a batch" in finding.detail


def test_an_error_that_builds_up_is_not_averaged_away_by_a_good_start():
    rescored = SCORES[:32] + moved(SCORES[:32], PLAIN.agreement * 1.2)
    assert judge_agreement("alone", [SCORES[:64]], [rescored], PLAIN).outcome == "fail"


def test_a_change_that_two_tokens_may_show_by_chance_fails_when_many_requests_show_it():
    decoded, rescored = SCORES[:2], moved(SCORES[:2], PLAIN.agreement * 1.2)
    assert judge_agreement("alone", [decoded], [rescored], PLAIN).outcome == "pass"
    assert judge_agreement("in a batch", [decoded] * 15, [rescored] * 15, PLAIN).outcome == "fail"


@pytest.mark.parametrize(("decoded", "rescored"), [([], []), ([[]], [[]]), ([[-1, -2]], [[-1]])])
def test_nothing_comparable_is_skipped(decoded, rescored):
    assert judge_agreement("alone", decoded, rescored, PLAIN).outcome == "skipped"
