"""The canary in an image, or beside a template, that was not made for it."""

import subprocess
import sys

import pytest

from gpuvet.records.result import CanaryResult
from gpuvet_canary.programs.entry import in_the_way
from gpuvet_controller.bundle import copy_canary
from tests.canary.toy_engine import Refusal, ToyEngine

UNWRITABLE = "/proc/no-such-folder"
DOWNLOADS = {"GPUVET_HUB_MODEL": "org/model"}


@pytest.mark.parametrize(
    ("pretence", "says"),
    [
        ("sys.version_info = (3, 10, 12)", "has Python 3.10, and the canary needs 3.11"),
        ("import pydantic; pydantic.VERSION = '2.9.2'", "has pydantic 2.9.2, and the canary needs 2.11"),
        ("sys.path[:] = [p for p in sys.path if 'site-packages' not in p]", "lacks pydantic, yaml"),
    ],
)
def test_an_image_that_cannot_run_the_canary_gets_a_report_that_says_why(tmp_path, pretence, says):
    copy_canary(tmp_path)
    start = f"import runpy, sys; {pretence}; runpy.run_path({str(tmp_path)!r}, run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", start, "--termination-log", tmp_path / "log"], check=False)
    result = CanaryResult.model_validate_json((tmp_path / "log").read_text())
    assert (done.returncode, result.verdict, result.cause) == (3, "error", "UnsupportedImage")
    assert says in result.reason


@pytest.mark.parametrize(
    ("env", "ignored"),
    [
        (DOWNLOADS | {"HF_HOME": UNWRITABLE}, ["HF_HOME"]),
        (DOWNLOADS | {"HF_HUB_OFFLINE": "1"}, ["HF_HUB_OFFLINE"]),
        (DOWNLOADS | {"HF_HUB_OFFLINE": "1", "GPUVET_GIVEN_VARIABLES": "A,HF_HUB_OFFLINE"}, []),
        (
            {"HF_HUB_OFFLINE": "1", "HF_HOME": UNWRITABLE, "TRITON_CACHE_DIR": UNWRITABLE},
            ["TRITON_CACHE_DIR"],
        ),
    ],
)
def test_only_an_images_own_variables_that_block_the_run_are_ignored(env, ignored):
    assert in_the_way(env) == ignored


def test_an_image_that_holds_the_weights_stays_offline(tmp_path):
    (tmp_path / "hub" / "models--org--model").mkdir(parents=True)
    assert in_the_way(DOWNLOADS | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1"}) == []


def test_what_an_earlier_canary_left_in_the_shared_cache_keeps_no_image_offline(tmp_path):
    (tmp_path / "hub" / "models--org--model").mkdir(parents=True)
    shared = {"HF_HUB_CACHE": str(tmp_path / "hub"), "GPUVET_SHARED_CACHE": str(tmp_path)}
    image = {"HF_HUB_OFFLINE": "1", "HF_HOME": UNWRITABLE}
    assert in_the_way(DOWNLOADS | shared | image) == ["HF_HOME", "HF_HUB_OFFLINE"]


def test_a_template_that_raises_when_thinking_is_turned_off_is_asked_without_that(examine):
    class Strict(ToyEngine):
        def post(self, path, request):
            if "chat_template_kwargs" in request:
                raise Refusal("This model always deliberates.")
            return super().post(path, request)

    engine = Strict()
    assert examine(engine).verdict == "pass"
    assert any("messages" in request for request in engine.requests)


def test_each_run_keeps_to_a_part_of_the_kv_cache_that_is_its_own(examine):
    salts = []
    for engine in (ToyEngine(), ToyEngine()):
        assert examine(engine).verdict == "pass"
        salts.append({request["cache_salt"] for request in engine.requests})
    assert salts[0].isdisjoint(salts[1])
