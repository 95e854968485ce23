import pytest

from judge.records.errors import Stop
from judge.records.verdict import Verdict
from judge.runner.child_process import explain_death
from judge.sandbox import Policy, spawn


@pytest.mark.parametrize(
    ("script", "verdict", "message"),
    [
        ("exit 0", "runtime_error", "ended its process (exit code 0) instead of returning"),
        (
            "kill -TERM $$",
            "runtime_error",
            "sent its own process a signal to end it, instead of returning",
        ),
        ("kill -HUP $$", "runtime_error", "crashed in host code (Hangup)"),
        ("kill -SEGV $$", "needs_gpu", "as the device has it"),
    ],
)
def test_each_ending_has_its_verdict(tmp_path, script, verdict, message):
    with spawn(["/bin/sh", "-c", script], Policy(tmp_path)) as confined:
        stop = explain_death(confined, 1 << 20, Stop(Verdict.NEEDS_GPU, "as the device has it"))
    assert (stop.verdict, stop.message) == (verdict, message)
