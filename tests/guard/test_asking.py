import json

from gpuvet.objects.preset import PresetSpec
from gpuvet.records.guard import SPEC_VARIABLE, exam_of
from gpuvet_canary.guard.settings import bracketed
from tests.canary.toy_engine import ToyEngine, by_meaning


def test_prompts_take_turns_within_the_budget(engine, start_guard):
    prompts = [{"prompt": f"Capital {n} of France?", "expect": "paris"} for n in range(4)]
    spec = {"model": "org/checkpoint", "prompts": prompts}
    guard = start_guard(engine.url, env={SPEC_VARIABLE: json.dumps(spec)})
    assert guard.wait_for("pass")["exam"] == exam_of(PresetSpec(**spec))
    engine.toy = toy = ToyEngine()
    guard.wait_for_checks(6)
    guard.kill()
    assert all(prompt["prompt"] in str(toy.requests) for prompt in prompts)
    checks = sum("France" in str(request) for request in toy.requests)
    assert sum(request["max_tokens"] for request in toy.requests) <= 64 * checks
    assert toy.computed <= 300 * checks
    assert not engine.scored()


def test_an_embedding_model_is_guarded(start_engine, start_guard):
    engine = start_engine(ToyEngine(embed=by_meaning))
    guard = start_guard(engine.url)
    guard.wait_for("pass")
    engine.toy.embed = lambda *_: [0.0] * 4
    assert guard.wait_for("fail")["probes"][-1]["name"] == "embedding"


def test_a_key_that_the_server_quotes_is_shown_nowhere(start_engine, start_guard):
    guard = start_guard(start_engine(ToyEngine(key="right")).url, env={"OPENAI_API_KEY": "hunter2-hunter2"})
    said = guard.wait_for("error")
    assert said["cause"] == "AccessDenied"
    assert "hunter2" not in f"{said}{guard.log}{guard.get('/metrics').text}"


def test_a_pod_ip_needs_no_brackets():
    assert bracketed("http://fd00::1:8000") == "http://[fd00::1]:8000"
    for url in ("http://[::1]:8000/v1", "http://127.0.0.1:8000"):
        assert bracketed(url) == url
