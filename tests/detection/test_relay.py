import itertools
import json
import random
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bench.bare_vllm import DIRECT
from bench.detection.relay import relayed
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.order import Order
from gpuvet_canary.run import run_canary
from tests.canary.toy_engine import serving
from tests.canary.word_engine import WordEngine


@pytest.fixture
def engine():
    """Each of its replies has the next number."""
    numbers = itertools.count()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"n": next(numbers), "data": [{"max_model_len": 8192}]}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def get(relay, path):
    with DIRECT.open(relay.url + path) as reply:
        return json.load(reply)


def test_a_later_run_gets_the_earlier_replies_and_the_engine_answers_the_rest(engine):
    with relayed(engine) as relay:
        assert [get(relay, "/a")["n"] for _ in range(2)] == [0, 1]
        relay.rewind()
        assert [get(relay, path)["n"] for path in ("/b", "/a", "/a", "/a")] == [2, 0, 1, 3]


def test_a_short_context_is_advertised(engine):
    with relayed(engine, context=1024) as relay:
        assert get(relay, "/v1/models")["data"] == [{"max_model_len": 1024}]


def test_a_second_canary_with_the_same_draws_costs_the_engine_nothing():
    engine, sent = WordEngine(), []
    with serving(engine) as url, relayed(url) as relay:
        for _ in range(2):
            relay.rewind()
            random.seed(0)
            result = run_canary(Order(name="toy", spec=PresetSpec(model="toy"), url=relay.url), print)
            sent.append(len(engine.requests))
            assert result.verdict == "pass", result.reason
    assert sent[0] == sent[1] > 100
