import pytest

from tests.canary.toy_engine import ToyEngine
from tests.guard.rig import COMMAS


def test_a_killed_guard_takes_its_pass_over_even_under_overload(engine, start_guard):
    first = start_guard(engine.url).wait_for("pass")
    engine.status = 429
    assert start_guard(engine.url).verdict() == first


def test_a_kept_pass_is_not_given_to_another_engine(engine, start_guard):
    guard = start_guard(engine.url, interval=0)
    guard.wait_for("pass")
    engine.restart(ToyEngine(says=lambda _: COMMAS))
    guard = start_guard(engine.url, interval=0)
    assert guard.wait_for("fail")["whole"]
    assert "pass:" not in guard.log


def test_a_quick_restart_is_noticed_with_no_later_checks(engine, start_guard):
    guard = start_guard(engine.url, interval=0)
    guard.wait_for("pass")
    engine.restart(ToyEngine(says=lambda _: COMMAS))
    assert guard.wait_for("fail")["whole"]


@pytest.mark.parametrize(("running", "whole"), [(0, True), (1, False)])
def test_only_requests_in_flight_call_for_the_light_check(start_engine, start_guard, running, whole):
    engine = start_engine(metrics=f"vllm:request_success_total 500.0\nvllm:num_requests_running {running}\n")
    assert start_guard(engine.url).wait_for("pass")["whole"] == whole
    assert bool(engine.scored()) == whole


@pytest.mark.parametrize(("says", "verdict"), [(None, "pass"), (COMMAS, "fail")])
def test_a_guard_with_no_record_judges_for_itself(start_engine, start_guard, says, verdict):
    engine = start_engine(ToyEngine(says=lambda _: says))
    start_guard(engine.url).wait_for(verdict)
    engine.toy, engine.metrics = ToyEngine(says=lambda _: says), "vllm:num_requests_running 3.0\n"
    guard = start_guard(engine.url, fresh=True)
    assert not guard.is_ready()
    assert not guard.wait_for(verdict)["whole"]
    assert not engine.scored()


@pytest.mark.parametrize("damage", [b"", b"\xff", b"[]", b'{"said": {"verdict": "pass"}}'])
def test_a_damaged_record_is_no_record(engine, start_guard, tmp_path, damage):
    start_guard(engine.url).wait_for("pass")
    (kept,) = tmp_path.glob("gpuvet-guard-*.json")
    kept.write_bytes(damage)
    assert start_guard(engine.url).verdict()["verdict"] == "pending"


def test_interval_0_asks_nothing_after_the_pass_even_in_a_new_guard(engine, start_guard):
    guard = start_guard(engine.url, interval=0)
    first = guard.wait_for("pass")
    engine.paths.clear()
    assert guard.step(3) == start_guard(engine.url, interval=0).step(3) == first
    assert set(engine.paths) == {"/metrics"}
