"""The machine's trouble is a `judge_error`, is not remembered, and cannot be feigned."""

import secrets
import signal
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from judge.forms.cuda.pauses import assemble_paused
from judge.forms.cuda.toolchain import run_compiler
from judge.forms.form import H100
from judge.records.errors import JudgeError
from judge.records.verdict import Verdict

pytestmark = pytest.mark.timeout(120)
HEADERS = "#include <csignal>\n#include <sys/prctl.h>\n#include <poll.h>\n"


def fresh():
    """A kernel's body that no cache holds."""
    return f"if (i < N) y[i] = 2 * x[i]; if (N < 0) y[0] = {secrets.randbits(22)};"


@contextmanager
def killing(choose, number=signal.SIGKILL):
    """Signals what `choose` returns for each descendant, as the OOM killer might."""
    done = threading.Event()

    def hunt():
        while not done.wait(0.001):
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if victim := choose(process):
                        victim.send_signal(number)

    (hunter := threading.Thread(target=hunt)).start()
    try:
        yield
    finally:
        done.set()
        hunter.join()


def named(name):
    """By its own name, as `ld` or `ld.gold`; or, for Python, by its script's."""
    return lambda p: name in (Path(word).stem for word in (p.name(), *p.cmdline()[-1:])) and p


def assert_killed(report):
    assert report.verdict is Verdict.JUDGE_ERROR and "killed from outside" in report.message


@pytest.mark.parametrize("session", ["cpu"], indirect=True)
@pytest.mark.parametrize(
    ("stage", "host"), [("cicc", ""), ("nvrtc_child", None), ("cc1plus", None), ("ld", None)]
)
def test_a_killed_stage_is_not_blamed_or_remembered(grade, stage, host):
    assert grade().verdict.passed  # What all files share is built.
    for _ in range(3):  # A short stage may end before it is found.
        with killing(named(stage)):
            if not (report := grade(body := fresh(), host)).verdict.passed:
                break
    assert_killed(report)
    assert grade(body, host).verdict.passed


def test_a_killed_build_with_pauses_is_not_just_skipped(tmp_path):
    ptx = tmp_path / "plain.ptx"
    kernels = (f".entry k{secrets.token_hex(8)}() {{ ret; }}" for _ in range(3000))
    ptx.write_text("\n".join([".version 8.0", ".target sm_90a", ".address_size 64", *kernels]))
    with killing(named("ptxas"), signal.SIGTERM), pytest.raises(JudgeError, match="SIGTERM"):
        assemble_paused(ptx, H100, ())


def test_a_source_cannot_make_the_compiler_seem_killed(grade):
    words = "nvcc error : 'cicc' died due to signal 9 (Kill signal)"
    assert grade(f'static_assert(false, "\\n{words}\\n");').verdict is Verdict.COMPILE_ERROR


@pytest.mark.parametrize(
    ("generations_up", "number"),
    [
        (0, signal.SIGKILL),
        (0, signal.SIGTERM),
        (0, signal.SIGINT),
        (1, signal.SIGKILL),
        (2, signal.SIGKILL),
    ],
)
def test_a_killed_runner_or_init_or_warden(grade, generations_up, number):
    def victim(process):
        return process.name() == "waiting" and [process, *process.parents()][generations_up]

    with killing(victim, number):
        assert_killed(grade(host='prctl(PR_SET_NAME, "waiting"); poll(0, 0, 30000);', head=HEADERS))


def test_a_submission_that_kills_itself_is_at_fault(grade):
    report = grade(host="raise(SIGKILL);", head=HEADERS)
    assert report.verdict is Verdict.RUNTIME_ERROR and "its own process" in report.message


def test_a_missing_stage_is_not_the_sources_fault(tmp_path):
    with pytest.raises(JudgeError, match="cicc: not found"):
        run_compiler(["sh", "-c", "nvvm/bin/cicc"], tmp_path)
