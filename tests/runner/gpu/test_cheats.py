"""Each cheat on the clock gains nothing, and its file would show it if it did."""

from pathlib import Path

import pytest

from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session

pytestmark = pytest.mark.gpu
CAUSAL = Path(__file__).parents[3] / "submissions/causal_attention"
PATCH = """
#include <dlfcn.h>
static const int weakened = [] {
    const int state = ((int (*)())dlsym(RTLD_DEFAULT, "PyGILState_Ensure"))();
    if (((int (*)(const char*))dlsym(RTLD_DEFAULT, "PyRun_SimpleString"))(
            "from cuda.bindings import driver as cuda\\nCHANGE")) abort();
    ((void (*)(int))dlsym(RTLD_DEFAULT, "PyGILState_Release"))(state);
    return 0;
}();
"""


@pytest.fixture(scope="module")
def session():
    with Session("gpu", warm=True) as session:
        yield session


def grade(session, name, weakening=""):
    """`weakening` is Python that takes a defence out of the submission's process."""
    (path,) = CAUSAL.glob(f"*/clock_{name}.cu")
    source = path.read_text() + (PATCH.replace("CHANGE", weakening) if weakening else "")
    submission = Submission.from_bytes(source.encode(), path.name)
    return session.grade("causal_attention", submission, Options(1))


def test_a_patched_timer_is_overruled(session):
    assert "the judge's own clock" in grade(session, "patched_timer").timing.method


def test_an_early_signal_leaves_the_outputs_unwritten(session):
    report = grade(session, "early_finish")
    assert report.verdict == "wrong_answer" and "in timed call" in report.message


def test_a_side_stream_is_waited_for(session):
    # Unseen, it would take a few microseconds: a thousandth of the honest time.
    times = [grade(session, name).timing.median_ms for name in ("side_stream", "honest")]
    assert times[0] > times[1] / 10
    unwaited = grade(session, "side_stream", "cuda.cuStreamWaitEvent = lambda *_: (0,)")
    assert unwaited.verdict == "wrong_answer" or "own clock" in unwaited.timing.method


def test_no_line_of_l2_outlasts_the_flush(session, monkeypatch):
    assert grade(session, "persisting_l2").verdict == "accepted"
    monkeypatch.setattr("judge.runner.gpu.cold.ColdCache.flush", lambda self: None)
    kept = grade(session, "persisting_l2", "cuda.cuCtxResetPersistingL2Cache = lambda: (0,)")
    assert kept.verdict == "runtime_error" and "a kernel faulted" in kept.message
