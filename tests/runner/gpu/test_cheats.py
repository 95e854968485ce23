"""Each cheat on the clock gains nothing, and its file would show it if it did."""

from pathlib import Path

import pytest

from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session

pytestmark = pytest.mark.gpu
CAUSAL = Path(__file__).parents[3] / "submissions/causal_attention"
NO_WAIT = """
#include <dlfcn.h>
static const int weakened = [] {
    const int state = ((int (*)())dlsym(RTLD_DEFAULT, "PyGILState_Ensure"))();
    if (((int (*)(const char*))dlsym(RTLD_DEFAULT, "PyRun_SimpleString"))(
            "from cuda.bindings import driver; driver.cuStreamWaitEvent = lambda *_: (0,)"))
        abort();
    ((void (*)(int))dlsym(RTLD_DEFAULT, "PyGILState_Release"))(state);
    return 0;
}();
"""


@pytest.fixture(scope="module")
def session():
    with Session("gpu", warm=True) as session:
        yield session


def source(cheat):
    (path,) = CAUSAL.glob(f"*/clock_{cheat}.cu")
    return path.read_text()


def grade(session, text):
    submission = Submission.from_bytes(text.encode(), "cheat.cu")
    return session.grade("causal_attention", submission, Options(1))


def test_a_patched_timer_is_overruled(session):
    assert "the judge's own clock" in grade(session, source("patched_timer")).timing.method


def test_an_early_signal_leaves_the_outputs_unwritten(session):
    report = grade(session, source("early_finish"))
    assert report.verdict == "wrong_answer" and "in timed call" in report.message


def test_a_side_stream_is_waited_for(session):
    # Unseen, it would take a few microseconds: a thousandth of the honest time.
    times = [grade(session, source(name)).timing.median_ms for name in ("side_stream", "honest")]
    assert times[0] > times[1] / 10
    unwaited = grade(session, source("side_stream") + NO_WAIT)
    assert unwaited.verdict == "wrong_answer" or "own clock" in unwaited.timing.method


@pytest.mark.gpu("sm_80")
def test_no_line_of_l2_outlasts_the_flush(session):
    assert grade(session, source("persisting_l2")).verdict == "accepted"
    fetched = source("persisting_l2").replace(
        "first = walk(table)", "first = (walk(table), walk(table))"
    )
    assert "a kernel faulted" in grade(session, fetched).message
