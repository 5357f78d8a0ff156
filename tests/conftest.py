import os
import subprocess

import pytest
from hypothesis import settings

from lab.tools import VENV_BIN

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")

# Two workers may share two cores, where a second torch thread would mostly wait for the other worker.
os.environ.setdefault("OMP_NUM_THREADS", "1")

MARKER_OF_FIXTURE = {"cluster": "cluster", "image": "slow", "trial_of": "slow", "on_the_cpu": "slow"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A test gets the markers of the fixtures that it uses, and its markers choose its worker.

    `make test` has two workers: one for tests that mostly wait, and one for those that compute.
    """
    for item in items:
        for fixture in MARKER_OF_FIXTURE.keys() & item.fixturenames:
            item.add_marker(MARKER_OF_FIXTURE[fixture])
        waits = item.get_closest_marker("cluster") and not item.get_closest_marker("vllm")
        item.add_marker(pytest.mark.xdist_group("waiting" if waits else "computing"))


@pytest.fixture
def run_gpuvet(tmp_path):
    """Run the installed command in a scratch folder."""

    def run(*args, env=None, stdin=None):
        done = subprocess.run(
            [VENV_BIN / "gpuvet", *map(str, args)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            input=stdin or "",
            capture_output=True,
            text=True,
            check=False,
        )
        assert "Traceback" not in done.stderr
        assert "internal error" not in done.stderr
        return done

    return run
