"""A thread that dies ends its process, so each case runs in a process of its own."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from gpuvet.base.background import in_background, start_thread

ROOT = Path(__file__).parents[2]
COMMAND = "from gpuvet_cli.main import main; main()"


def python(code, *args, **env):
    env = os.environ | {"GPUVET_DEBUG": "", "no_proxy": "127.0.0.1"} | env
    command = [sys.executable, "-c", code, *args]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


def dying_of(error, **env):
    code = f"""
import threading
from gpuvet.base.background import start_thread
from gpuvet.base.errors import CouldNotTell
def work():
    raise {error}
for _ in range(8):
    start_thread("doomed", work)
threading.Event().wait()
"""
    return python(code, **env)


@pytest.mark.parametrize(
    ("error", "says"),
    [
        ("ValueError('Invalid header value: Bearer opensesame')", "ValueError at gpuvet"),
        ("SystemExit(0)", "SystemExit at gpuvet"),
        (r"CouldNotTell('no answer\nat all')", r": no answer\nat all"),
    ],
)
def test_threads_that_die_end_the_process_with_one_line_and_no_secret(error, says):
    ended = dying_of(error)
    [line] = ended.stderr.splitlines()
    assert ended.returncode == 3
    assert "'doomed'" in line
    assert says in line
    assert "opensesame" not in line


def test_the_debug_switch_shows_the_message_and_the_traceback():
    ended = dying_of("ValueError('the details')", GPUVET_DEBUG="1")
    assert ended.returncode == 3
    assert "Traceback" in ended.stderr
    assert "ValueError: the details" in ended.stderr


def test_a_death_during_the_exit_leaves_the_exit_code_alone():
    ended = python("""
import atexit, threading
from gpuvet.base.background import start_thread
exiting = threading.Event()
start_thread("late", lambda: exiting.wait() / 0)
[late] = [thread for thread in threading.enumerate() if thread.name == "late"]
atexit.register(lambda: (exiting.set(), late.join()))
""")
    assert ended.returncode == 0
    assert "'late' died of ZeroDivisionError" in ended.stderr


def test_work_that_ends_or_hands_over_its_error_ends_nothing():
    assert start_thread("sum", lambda: 1 + 1).result(60) == 2
    assert isinstance(in_background(lambda: 1 / 0).exception(60), ZeroDivisionError)


@pytest.fixture
def kubeconfig_of(tmp_path):
    """A server that answers 200 with what no API server would send, as a broken proxy may."""
    servers = []

    def serve(*, listed, watched):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                self.send_response(200 if url.query else 404)
                self.end_headers()
                self.wfile.write(json.dumps(watched if "watch=" in url.query else listed).encode() + b"\n")

            def log_message(self, *_):
                pass

        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
        }
        (path := tmp_path / "kubeconfig").write_text(json.dumps(config))
        return str(path)

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


def test_a_waiting_command_whose_watches_die_could_not_tell(kubeconfig_of):
    kubeconfig = kubeconfig_of(listed={"metadata": {}, "items": []}, watched={})
    ended = python(COMMAND, "status", "--wait", KUBECONFIG=kubeconfig)
    assert ended.returncode == 3
    assert re.fullmatch(
        r"gpuvet: .* 'watch \w+' died of KeyError at gpuvet.kube.watch:\d+ .*\n", ended.stderr
    )


def test_a_service_does_not_outlive_a_watch_that_meets_something_other_than_an_api_error(kubeconfig_of):
    kubeconfig = kubeconfig_of(listed={"metadata": {"resourceVersion": "1"}, "items": []}, watched=[])
    ended = python(COMMAND, "agent", "--node=a", KUBECONFIG=kubeconfig)
    assert ended.returncode == 3
    assert re.search(r"CRITICAL .* 'watch \w+' died of TypeError", ended.stderr)
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize("package", ["core", "agent", "canary", "controller", "cli"])
def test_the_lint_refuses_a_thread_that_is_started_around_the_guard(package):
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", f"--stdin-filename={package}/new.py"]
    source = "import threading\n\nthreading.Thread()\n"
    assert "TID251" in subprocess.run(command, input=source, cwd=ROOT, capture_output=True, text=True).stdout
