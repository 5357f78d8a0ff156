import pytest

from tests.canary.toy_engine import ToyEngine
from tests.guard.rig import COMMAS


def test_a_killed_guard_takes_its_pass_over_even_under_overload(engine, start_guard):
    guard = start_guard(engine.url)
    first = guard.wait_for("pass")
    guard.kill()
    engine.status = 429
    assert start_guard(engine.url).wait_for("pass") == first


def test_a_kept_pass_is_not_given_to_another_engine(engine, start_guard):
    guard = start_guard(engine.url, interval=0)
    guard.wait_for("pass")
    guard.kill()
    engine.restart(ToyEngine(says=lambda _: COMMAS))
    guard = start_guard(engine.url, interval=0)
    assert guard.wait_for("fail")["whole"]
    assert "pass:" not in guard.log


def test_a_quick_restart_is_noticed_with_no_later_checks(engine, start_guard):
    guard = start_guard(engine.url, interval=0)
    guard.wait_for("pass")
    engine.restart(ToyEngine(says=lambda _: COMMAS))
    assert guard.wait_for("fail")["whole"]
    guard.process.terminate()
    assert guard.process.wait(30) == 0


@pytest.mark.parametrize(("served", "whole"), [(1, True), (500, False)])
def test_an_engine_with_traffic_gets_the_light_check(start_engine, start_guard, served, whole):
    engine = start_engine(metrics=f'vllm:request_success_total{{engine="0"}} {served}.0\n')
    assert start_guard(engine.url).wait_for("pass")["whole"] == whole
    assert bool(engine.scored()) == whole
