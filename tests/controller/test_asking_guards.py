"""What the controller keeps of a guard's /verdict."""

from dataclasses import replace

import pytest

from gpuvet.records.replica import GuardContainer
from gpuvet_controller.watching.guards import Guards
from lab.stand_in import handler_of, listening
from tests.planner.test_replicas import REPLICA


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"warnings": ["odd"]},
        {"held": True},
        {"allowed": {"until": "2030-01-01T00:00:00Z", "reason": "x"}},
    ],
)
def test_a_verdict_is_heard_with_its_warnings_its_breaker_and_its_override(more):
    page, woken = {"verdict": "fail", "reason": "commas", "warnings": [], **more}, []
    guards = Guards(lambda _: True, woken.append)
    with listening(handler_of(lambda _: page)) as url:
        guard = GuardContainer(int(url.rpartition(":")[2]), gates=True, ready=True)
        replica = replace(REPLICA, address="127.0.0.1", guard=guard)
        guards.changed(None, replica)
        guards.ask(replica.identity)
    assert page.items() <= guards.heard(replica).guard.said.to_json().items()
    assert woken == [replica.node]
