import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from gpuvet.base.documents import MAX_BYTES, MAX_VALUES, read_json, read_objects
from gpuvet.base.errors import BadInput
from gpuvet.hub.repository import Repository
from gpuvet.objects.preset import PresetSpec
from gpuvet_controller.jobs import too_long_for_a_pod


@pytest.mark.parametrize("read", [read_json, read_objects])
def test_json_may_hold_no_more_values_than_yaml_whatever_its_strings_hold(tmp_path, read):
    path = tmp_path / "big.json"
    path.write_text(json.dumps({"text": '\\",' * (MAX_VALUES + 1)}))
    assert read(path)
    path.write_text(json.dumps({"values": [0] * MAX_VALUES}))
    with pytest.raises(BadInput, match="holds more than 1,048,576 values"):
        read(path)


def test_an_endless_hub_reply_is_refused_by_name_after_little_more_than_the_limit(monkeypatch):
    sent = []

    class Endless(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                while len(sent) < 1024:
                    sent.append(self.wfile.write(b" " * 2**20))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Endless) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(BadInput, match="for org/model is larger than 16 MiB"):
            Repository(f"http://127.0.0.1:{server.server_port}", "org/model", "main", None).files()
    assert sum(sent) < 3 * MAX_BYTES


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"prompts": [{"prompt": "é" * 30_000, "expect": "x"}]}, "spec.prompts"),
        ({"args": ["x" * 140_000]}, "spec.args"),
        ({"env": [{"name": "X", "value": "x" * 140_000}]}, "spec.env"),
    ],
)
def test_what_is_too_long_for_a_pods_argument_is_named(spec, named):
    assert named in too_long_for_a_pod(PresetSpec(model="m", **spec))
    assert (
        too_long_for_a_pod(PresetSpec(model="m", prompts=[{"prompt": "x" * 120_000, "expect": "x"}])) is None
    )
