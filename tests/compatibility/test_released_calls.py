"""What a program written against a release does with our objects, beyond importing them."""

import pickle

import pytest

from gpuvet.base.errors import BadInput
from gpuvet.gpus.reading import Reading
from gpuvet.kube import ApiError
from gpuvet.lint.fits import Subject
from gpuvet.objects.preset import PresetSpec
from gpuvet.records.causes import Cause, Undecided


def test_an_errors_first_argument_is_its_whole_message():
    error = BadInput("it is wrong", fix="mend it")
    assert error.args == (str(error),) == ("it is wrong; mend it",)
    assert (error.problem, error.fix) == ("it is wrong", "mend it")


def test_a_programs_own_error_need_not_call_ours():
    class Own(BadInput):
        def __init__(self, name):
            self.name = name

    assert (str(Own("chat")), Own("chat").fix) == ("chat", None)


@pytest.mark.parametrize(
    "error", [BadInput("a", fix="b"), Undecided(Cause.TIMEOUT, "a", fix="b"), ApiError(403, "a")]
)
def test_an_error_reaches_another_process_whole(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_an_old_pickle_gains_the_fields_that_were_added_since():
    old = Reading(error="no driver")
    del vars(old)["cause"]
    loaded = pickle.loads(pickle.dumps(old))
    assert loaded.cause is None
    assert loaded == Reading(error="no driver")


def test_a_subject_made_without_a_problem_still_says_why_it_is_unread():
    assert Subject("chat", PresetSpec(model="a/b"), None, "the Hub is away").problem == "the Hub is away"
