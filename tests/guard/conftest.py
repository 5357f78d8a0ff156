import tempfile

import pytest

from tests.guard.rig import Engine, GuardProcess, SteppedGuard


@pytest.fixture
def start_engine():
    engines = []

    def start(toy=None, **options):
        engines.append(Engine(toy, **options))
        return engines[-1]

    yield start
    for engine in engines:
        engine.stop()


@pytest.fixture
def engine(start_engine):
    return start_engine()


@pytest.fixture
def start_guard(tmp_path, monkeypatch):
    guards = []

    def start(url, spec=None, *, fresh=False, **settings):
        """`fresh` gives it a temp folder of its own."""
        monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path) if fresh else str(tmp_path))
        guards.append(SteppedGuard(url, spec, **settings))
        return guards[-1]

    yield start
    assert not any("internal error" in guard.log for guard in guards)


@pytest.fixture
def start_process(tmp_path):
    guards = []

    def start(url, *args, interval=0.1, env=None, **options):
        log = tmp_path / f"guard-{len(guards)}.log"
        env = {"TMPDIR": str(tmp_path)} | (env or {})
        guards.append(GuardProcess(["--url", url, "--interval", interval, *args], env, log, **options))
        return guards[-1]

    yield start
    for guard in guards:
        guard.kill()
        assert "Traceback" not in guard.log
        assert "internal error" not in guard.log
