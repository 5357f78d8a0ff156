"""A toy engine that can stop and come back at its address, and `gpuvet guard` as a process."""

import os
import socket
import subprocess
import threading
import time
from contextlib import suppress
from http.server import ThreadingHTTPServer

import requests
from prometheus_client.parser import text_string_to_metric_families

from gpuvet_canary.engines.process import free_port
from lab.tools import VENV_BIN
from tests.canary.toy_engine import JsonHandler, Refusal, ToyEngine

COMMAS = "," * 16


class HangUp(Exception):
    """Raised by a toy engine, it closes the connection with no reply."""


def wait_until(condition, explain=lambda: ""):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return found


def url_of(host, port):
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Engine:
    def __init__(self, toy=None, *, host="127.0.0.1", metrics=None, up=True):
        self.host, self.port = host, free_port()
        self.url = url_of(host, self.port)
        self.toy = toy or ToyEngine()
        self.metrics = metrics
        self.status = None
        """Where set, the reply to everything."""
        self.paths = []
        self._server = None
        if up:
            self.start()

    def start(self, toy=None):
        self.toy = toy or self.toy
        engine, lock = self, threading.Lock()

        class Handler(JsonHandler):
            def do_GET(self):
                self.reply(lambda: engine.metrics if self.path == "/metrics" else engine.toy.get(self.path))

            def do_POST(self):
                request = self.body() | {"rank": self.headers["X-data-parallel-rank"]}
                self.reply(lambda: engine.toy.post(self.path, request))

            def reply(self, work):
                engine.paths.append(self.path)
                given = self.headers["Authorization"]
                with suppress(HangUp, OSError):
                    try:
                        if engine.status:
                            raise Refusal("not now", engine.status)
                        if engine.toy.key and given != f"Bearer {engine.toy.key}":
                            raise Refusal(f"{given} is not the key", 401)
                        with lock:
                            page = work()
                        self.answer(404 if page is None else 200, page)
                    except Refusal as refusal:
                        self.answer(refusal.status, {"error": {"message": str(refusal)}})

        class Server(ThreadingHTTPServer):
            request_queue_size = 64
            address_family = socket.AF_INET6 if ":" in self.host else socket.AF_INET

        self._server = Server((self.host, self.port), Handler)
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()

    def stop(self):
        server, self._server = self._server, None
        if server:
            server.shutdown()
            server.server_close()

    def restart(self, toy=None):
        self.stop()
        self.start(toy or ToyEngine())

    def scored(self):
        return [request for request in self.toy.requests if "prompt_logprobs" in request]


class GuardProcess:
    def __init__(self, args, env, log, host="127.0.0.1"):
        port, self._log = free_port(), log
        self._url = url_of(host, port)
        self._session = requests.Session()
        self._session.trust_env = False
        command = [VENV_BIN / "gpuvet", "guard", "--host", host, "--port", port, *args]
        with log.open("wb") as file:
            self.process = subprocess.Popen(map(str, command), env=os.environ | env, stdout=file, stderr=file)
        self.wait_until(self._is_listening)

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path):
        return self._session.get(self._url + path, timeout=30)

    def verdict(self):
        return self.get("/verdict").json()

    def is_ready(self):
        return {200: True, 503: False}[self.get("/readyz").status_code]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return next(s.value for s in samples if (s.name, s.labels) == (f"gpuvet_guard_{name}", labels))

    def wait_until(self, condition):
        return wait_until(condition, lambda: self.log)

    def wait_for(self, verdict):
        return self.wait_until(lambda: (said := self.verdict())["verdict"] == verdict and said)

    def wait_for_checks(self, more, outcome="pass", suite="light"):
        def count():
            return self.metric("checks_total", suite=suite, outcome=outcome)

        due = count() + more
        self.wait_until(lambda: count() >= due)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_listening(self):
        assert self.process.poll() is None, self.log
        with suppress(requests.ConnectionError):
            return self.get("/healthz").ok
