"""The commands against a stand-in whose clock is years from this machine's, which no real server's can be."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlsplit

import pytest

LEASE = "/apis/coordination.k8s.io/v1/namespaces/gpuvet/leases/gpuvet-controller"
META = {"uid": "u", "resourceVersion": "1"}


@pytest.fixture(params=[2001, 2091])
def skewed(request, tmp_path, run_gpuvet):
    now, written = datetime(request.param, 1, 1, tzinfo=UTC), []
    spec = {"holderIdentity": "a", "leaseDurationSeconds": 30, "renewTime": now.isoformat()}
    chat = {"metadata": {"name": "chat", **META}, "spec": {"model": "org/model"}}
    objects = {
        "/api/v1/nodes/n": {"metadata": {"name": "n", **META}},
        "/apis/gpuvet.io/v1alpha1/presets": {"metadata": {}, "items": [chat]},
        LEASE: {"metadata": {}, "spec": spec},
    }

    class Handler(BaseHTTPRequestHandler):
        def date_time_string(self, _=None):
            return super().date_time_string(now.timestamp())

        def do_GET(self):
            found = objects.get(urlsplit(self.path).path, {"metadata": {}, "items": []})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(found).encode())

        def do_PATCH(self):
            patch = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            written.extend(patch["metadata"]["annotations"].values())
            self.do_GET()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        config = {
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        yield lambda line: run_gpuvet(*line.split(), "--kubeconfig", "config").stdout, now, written, spec
        server.shutdown()


def test_allow_recheck_and_the_lease_go_by_the_servers_clock(skewed):
    gpuvet, now, written, lease = skewed
    gpuvet("allow chat --node n --for 2d --reason x")
    gpuvet("recheck --node n")
    until, asked = map(datetime.fromisoformat, (json.loads(written[0])["until"], written[1]))
    assert (until.date(), asked.date()) == ((now + timedelta(days=2)).date(), now.date())

    page = gpuvet("status -o html")
    assert (str(now.date()) in page, "No controller" in page) == (True, False)
    lease["renewTime"] = (now - timedelta(minutes=1)).isoformat()
    assert json.loads(gpuvet("status -o json"))["noController"]
