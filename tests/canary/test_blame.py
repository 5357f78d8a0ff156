"""No false pass and no false blame."""

import pytest

from gpuvet.engines.flags import Flags
from gpuvet.models.checkpoint import Checkpoint
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.order import Order
from gpuvet_canary.garbage.gibberish import find_gibberish
from gpuvet_canary.judge.answers import CAPITAL, Reply, judge_answer
from gpuvet_canary.judge.tolerances import tolerances_as_served, tolerances_for
from gpuvet_canary.run import run_canary
from tests.canary.toy_engine import ToyEngine, by_meaning, failure, is_bare, probes, serving

ANALYSIS = "<|channel|>analysis<|message|>It could be Paris.<|end|>"
FINAL = "<|start|>assistant<|channel|>final<|message|>"


def ignorant(**settings):
    return ToyEngine(says=lambda request: "City." if "France" in str(request) else None, **settings)


def lost_in_bare_text(drift=0):
    return ToyEngine(fault=lambda at: 8 if is_bare(at.request) else drift)


@pytest.mark.parametrize("engine", [ToyEngine(logprobs=False), ToyEngine(embed=by_meaning)])
def test_a_pinned_reference_that_was_not_compared_is_no_pass(examine, reference_of, engine):
    result = examine(engine, reference=reference_of(ToyEngine()))
    assert (result.verdict, result.cause) == ("error", "Inconclusive")
    assert "reference could not be compared" in result.reason


def test_a_wrong_answer_beside_a_fluent_text_is_an_error_that_names_the_prompts(examine):
    result = examine(ignorant())
    assert (result.verdict, "spec.prompts" in result.reason) == ("error", True)
    assert probes(result)["known-answer"].excerpt == "City."


def test_it_fails_where_the_reference_or_an_earlier_pass_knew_the_answer(examine, reference_of):
    wrong = ("fail", "known-answer", "WrongAnswer")
    assert failure(examine(ignorant(), reference=reference_of(ToyEngine()))) == wrong
    with serving(ignorant()) as url:
        order = Order(name="toy", spec=PresetSpec(model="toy"), url=url, knows_the_answer=True)
        assert failure(run_canary(order, print)) == wrong


def test_it_fails_where_the_text_is_not_fluent_and_a_later_probe_can_still_fail_the_node(examine):
    assert examine(ignorant(fault=lambda _: 4)).cause == "WrongAnswer"
    assert examine(ignorant(fault=lambda at: at.decoding)).cause == "Inconsistent"


def test_a_reference_made_with_other_prompts_does_not_vouch_for_the_built_in_question(examine, reference_of):
    reference = reference_of(ignorant(), prompts=[{"prompt": "And France?", "expect": "City"}])
    assert examine(ignorant(), reference=reference).verdict == "error"


def test_a_model_that_is_lost_in_bare_text_is_fingerprinted_in_its_chat_frame(examine, reference_of):
    reference = reference_of(lost_in_bare_text())
    assert (reference["version"], reference["inChat"], reference_of(ToyEngine())["version"]) == (2, True, 1)
    erratic = ToyEngine(fault=lambda at: 6 if is_bare(at.request) else 0)
    assert probes(examine(erratic, reference=reference))["fine-fingerprint"].figure == 0
    assert examine(lost_in_bare_text(0.1), reference=reference).cause == "FingerprintMismatch"


@pytest.mark.parametrize("version", ["0.35.0", "0.32.0"])
def test_a_passage_that_is_not_recalled_at_the_far_end_fails_against_the_reference(
    examine, reference_of, version
):
    def engine(cost, context=16384):
        return ToyEngine(
            version=version, context=context, fault=lambda at: cost * (8040 < at.position < 8120)
        )

    reference = reference_of(engine(0))
    whole, half = reference["recall"]
    assert (7900 < whole["distance"] < 8200, 4200 < half["distance"] < 5000) == (True, True)
    figure = probes(examine(engine(0), reference=reference))["far-text"].figure
    assert figure == min(whole["nats"], half["nats"])
    assert examine(engine(2)).verdict == "pass"
    assert failure(examine(engine(2), reference=reference)) == ("fail", "far-text", "FingerprintMismatch")
    assert probes(examine(engine(0, 2048), reference=reference))["far-text"].outcome == "pass"
    assert (
        probes(examine(engine(2), reference=reference_of(engine(0, 2048))))["far-text"].outcome == "skipped"
    )


@pytest.mark.parametrize("context", [8192, 2048])
def test_a_short_window_shows_on_a_model_that_cannot_recall_across_its_whole_context(
    examine, reference_of, context
):
    def engine(reach, context):
        def fault(at):
            prompt, here = at.request.get("prompt", ()), at.position
            if here < 1100 or not 100 < len(prompt) - here < 320:
                return 0
            earlier = (prompt[start : start + 16] for start in range(max(0, here - reach), here - 15))
            return -1 if prompt[here - 15 : here + 1] in earlier else 2

        return ToyEngine(context=context, fault=fault)

    reference = reference_of(engine(6000, 8192))
    assert examine(engine(6000, context), reference=reference).verdict == "pass"
    assert failure(examine(engine(1024, context), reference=reference))[:2] == ("fail", "far-text")


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("analysisA single word is wanted here.assistantfinalParis", "pass"),
        ("analysisIt could be Paris.assistantfinalMadrid", "fail"),
        (f"{ANALYSIS}{FINAL}Paris<|return|>", "pass"),
        (f"{ANALYSIS}{FINAL}Madrid", "fail"),
        (ANALYSIS, "fail"),
        ("<|channel>thought\nParis, I think.<channel|>Madrid", "fail"),
        ("<|channel>thought\nEasy.<channel|>Paris", "pass"),
        ("The The capital capital of of France France is is Paris Paris..", "fail"),
        ("TheThe capital capital of of France France is is Paris Paris", "fail"),
        ("Paris Paris..", "fail"),
        ("Paris. Paris is very very old.", "pass"),
    ],
)
def test_only_the_final_channel_is_judged_and_doubled_tokens_fail(reply, outcome):
    assert judge_answer(CAPITAL, Reply(reply)).outcome == outcome


@pytest.mark.parametrize(
    "text", ["高高兴兴快快乐乐", "1 1 2 2 3 3 4 4 5 5", "She had had enough, that that is so so.", "AABBCCDD"]
)
def test_what_people_double_is_not_gibberish(text):
    assert find_gibberish(text) is None


def test_a_reranker_or_a_speech_model_is_told_that_it_is_not_supported(examine):
    class Reranker(ToyEngine):
        def post(self, path, request):
            return None

    result = examine(Reranker())
    assert (result.verdict, result.cause) == ("error", "UnsupportedModel")
    assert "rerankers and speech models are not supported" in result.reason


@pytest.mark.parametrize(
    ("method", "stored", "fine"),
    [
        ("fp8_per_block", "fp8-block", False),
        ("fp8_per_tensor", "fp8", False),
        ("fp8_per_channel", "fp8", True),
        ("int8_per_channel_weight_only", "int-weight-only", False),
        ("nvfp4_per_token", "nvfp4", False),
    ],
)
def test_an_online_quantization_gets_the_limits_of_its_own_format(method, stored, fine):
    served = tolerances_as_served(Checkpoint(dtype="bfloat16"), Flags(["-q", method]), None)
    assert served == tolerances_for([stored], "bfloat16", fine_scales=fine)
