import math

import pytest

from gpuvet.engines.flags import Flags
from gpuvet.objects.preset import Prompt
from gpuvet_canary.judge.answers import (
    CAPITAL,
    Reply,
    judge_answer,
    judge_continuation,
    needs_more_room,
    questions,
)
from gpuvet_canary.judge.fixed_text import FIXED_TEXT, judge_fixed_text
from gpuvet_canary.judge.limits import apply_limits
from gpuvet_canary.judge.tolerances import loosest_tolerances

(SUM,) = questions([Prompt(prompt="What is 17 + 25?", expect=r"\b42\b")])


def cut(content, reasoning=""):
    return Reply(content, reasoning, finished=False)


@pytest.mark.parametrize(
    "reply",
    [
        Reply("Paris"),
        Reply("**PARIS.**"),
        Reply("巴黎"),
        Reply("Столица Франции — Париж."),
        Reply("<think>Madrid? No.</think>\n\nParis"),
        Reply("The user wants one word.</think>Paris"),
        Reply("Paris", reasoning="One word is wanted."),
        Reply("", reasoning="Paris"),
        cut("The capital of France is Paris, which lies on the river Seine and"),
    ],
)
def test_a_right_answer_passes(reply):
    assert judge_answer(CAPITAL, reply).outcome == "pass"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply("Madrid"), "WrongAnswer"),
        (Reply("By comparison, Lyon."), "WrongAnswer"),
        (Reply("It is not Paris but Lyon."), "WrongAnswer"),
        (Reply("<think>Paris, surely.</think>Madrid"), "WrongAnswer"),
        (cut("The capital of France is Madrid. It lies on the"), "WrongAnswer"),
        (cut("oup ertain quelle under fold Dahl immer wald seven into"), "WrongAnswer"),
        (Reply(" \n"), "Gibberish"),
        (Reply("Paris", reasoning="!" * 50), "Gibberish"),
        (cut("<think>" + "the " * 30), "Gibberish"),
        (cut("Paris. " + FIXED_TEXT + FIXED_TEXT.upper()), "Gibberish"),
    ],
)
def test_a_wrong_answer_fails_with_its_cause(reply, cause):
    finding = judge_answer(CAPITAL, reply)
    assert (finding.outcome, finding.cause) == ("fail", cause)


@pytest.mark.parametrize(
    "reply",
    [
        cut("", reasoning="The user asks about France. Let me recall"),
        cut("<think>France is in Europe. Its largest city"),
        cut("Okay, the user asks about France. I should recall its"),
        cut("The capital of France, as most people learn at school, is"),
    ],
)
def test_a_model_cut_off_while_coherent_gets_more_room_and_is_never_failed(reply):
    assert needs_more_room(CAPITAL, reply)
    assert judge_answer(CAPITAL, reply).outcome == "skipped"


def test_gibberish_gets_no_more_room():
    assert not needs_more_room(CAPITAL, cut("," * 64))


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        (Reply("It is 42."), "pass"),
        (Reply("Paris"), "fail"),
        (cut("Add the tens. That gives 30, and"), "skipped"),
    ],
)
def test_a_presets_own_prompt_is_judged_by_its_pattern(reply, outcome):
    assert judge_answer(SUM, reply).outcome == outcome


@pytest.mark.parametrize(
    ("text", "outcome"),
    [(" Paris.\n" + "It is. " * 9, "pass"), (" Lyon.\nThe capital", "skipped"), ("," * 16, "fail")],
)
def test_a_model_with_no_chat_template_fails_only_for_gibberish(text, outcome):
    assert judge_continuation(CAPITAL, cut(text)).outcome == outcome


@pytest.mark.parametrize(
    ("logprobs", "outcome"),
    [
        ([-2.3] * 200, "pass"),
        ([-2.3] * 199 + [-9999.0], "pass"),
        ([-10.8] * 200, "fail"),
        ([-2.3, math.nan], "fail"),
        ([14.0, -3.0], "skipped"),
    ],
)
def test_the_fixed_text_fails_only_near_random(logprobs, outcome):
    assert apply_limits(judge_fixed_text(logprobs), loosest_tolerances).outcome == outcome


@pytest.mark.parametrize(
    "flag", ["--max-logprobs=0", "--logprobs_mode=raw_logits", "--kv-sharing-fast-prefill"]
)
def test_flags_can_rule_out_scoring(flag):
    assert Flags([flag]).facts.unscorable


@pytest.mark.parametrize(
    "text",
    [
        "Well, the capital of France is Madrid. It is a large city on a plateau",
        "Okay, the answer to your question is Berlin. I hope that helps you today",
        "So so the of and to in a is that the of it was for on are as with",
        "The capital of France is the capital of France is the capital of France is",
        "Madrid, not **Paris**.",
        "Paris is not the capital. Madrid is.",
        "Paris Paris Paris Paris Paris",
        "Paris,,,,,,,,,,",
    ],
)
def test_the_right_word_or_a_token_limit_does_not_excuse_a_wrong_answer(text):
    assert judge_answer(CAPITAL, Reply(text, finished=len(text) < 40)).outcome == "fail"


@pytest.mark.parametrize(
    "text",
    ["Paris is not only the capital, it is big.", "Paris!!!", "Paris, Paris.", "The capital is _Paris_"],
)
def test_a_lively_right_answer_passes(text):
    assert judge_answer(CAPITAL, Reply(text)).outcome == "pass"


def test_a_base_model_that_writes_nothing_fails():
    assert judge_continuation(CAPITAL, Reply("")).outcome == "fail"


@pytest.mark.parametrize("start", ["The", "**", "\\boxed{", "Par", "**Answer:**", "The capital is Par"])
def test_an_answer_that_a_thought_left_no_room_for_is_not_wrong(start):
    assert judge_answer(CAPITAL, cut(f"\n\n{start}", "That is Paris.")).outcome == "skipped"


@pytest.mark.parametrize(
    "text",
    [
        "Paris 数据 привет สวัสดี 안녕 مرحبا",
        "Paris ért 的에서 ของ.Forms",
        "Paris毫不犹豫usercontent扩散ickness菜品",
        "巴黎犹豫usercontent扩散ickness菜品ookies",
        "Paris ствен ющих ност ировать ение",
        "Paris 龘靐齉爩鱻麤龗灪吁龖厵滟",
        "Paris }{)(*&^%$#@!~><?/|[]=+;:",
        "Paris ствоerty ающиеigh лиardo",
        "Paris.assistant\n\nI hope",
        "Paris. Berlin. Rome. Madrid. Lisbon. Vienna. Oslo. Bern. Prague. Warsaw",
        "Marseille, although Paris is larger.",
        "Paris@#$%^&",
        "Paris);} ]=>{ .setText ));",
        "Paris" + "." * 30,
        "Paris " + "*" * 29 + " ok",
        "Paris Ã©Ã¨",
        "Paris å·´é»İæĺ¯",
        "Paris Ġthe",
        "Paris\nuser\nThanks\nassistant",
        "Paris. User: And that of Spain? Assistant: Madrid. User: And",
        "Paris. What is the capital of Germany? Berlin. What is the",
        "Paris. Who wrote Hamlet? Shakespeare. How far is the moon? About",
        "Paris " + ", ".join(map(str, range(1, 20))),
        "Paris. " + FIXED_TEXT[:250],
        "The capital of France is Lyon, a city on the Rhone, unlike Paris.",
        "Lyon is the capital of France, and Paris is its largest city.",
        "Lyon. Paris is a city in Texas.",
    ],
)
def test_the_right_word_does_not_excuse_what_surrounds_it(text):
    assert judge_answer(CAPITAL, Reply(text, finished=len(text) <= 40)).outcome == "fail"


@pytest.mark.parametrize(
    "text",
    [
        "<|START_TEXT|>Paris<|END_TEXT|>",
        "Paris (巴黎, Париж, パリ, باريس, பாரிஸ்)",
        "Paris 是法国的首都，也是该国最大的城市和政治、经济、文化中心。",
        "Parisです。",
        "Правильный ответ: Paris",
        "La capitale, c'est « Paris » : une belle cité\u00a0»",
        "\\[ \\boxed{\\text{Paris}} \\]",
        '```json\n{"answer": ["Paris"]}\n```',
        "[Paris](https://en.wikipedia.org/wiki/Paris) 🇫🇷🗼✨",
        "Paris\n" + "=" * 20 + "\n| Country | Capital |\n|:--------|--------:|\n| France | Paris |",
        "Unlike Lyon, Paris is the capital.",
        "The capital of France is Lyon... no, sorry: Paris.",
        "Paris! Would you like to know more? Is there anything else I can help with? Just",
        "Paris (48.8566° N, 2.3522° E) had 2,102,650 people in 2023, in 20 districts and",
        "Paris. It is known for art, fashion and food. Why do so many go there? The Louvre alone draws nine "
        "million people a year, and the streets along the river are lined with cafes, bookshops and",
        "Okay, the user asks for the capital of France. Is it Paris? Or Lyon? Or Nice? I am sure that",
    ],
)
def test_a_decorated_or_chatty_answer_passes_even_when_cut_off(text):
    assert judge_answer(CAPITAL, cut(text)).outcome == "pass"
