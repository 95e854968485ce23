"""A kill from outside can be told from all that a command does to itself."""

import os
import signal
import time

import psutil
import pytest

from judge.sandbox import Cap, Policy, run

LIBC = "import ctypes, fcntl, resource, threading\nc = ctypes.CDLL(None)\n"
WAYS_TO_SEEM_KILLED = {
    "kill": "os.kill(os.getpid(), N)",
    "raise": "signal.raise_signal(N)",
    "group": "os.killpg(os.getpgrp() if os.getpgrp() > 1 else 0, N)",
    "queue": "c.sigqueue(os.getpid(), N, 0)",
    "by a thread's number": (
        "t = threading.Thread(target=time.sleep, args=[0.1]); t.start(); os.kill(t.native_id, N)"
    ),
    "by a child": "os.fork() or os.kill(os.getppid(), N)",
    "by a child's end": (
        "clone = {'x86_64': 56, 'aarch64': 220}[os.uname().machine]\n"
        "c.syscall(clone, N, 0, 0, 0, 0) or os._exit(0)"
    ),
    "timer": (
        "timer = ctypes.c_void_p()\n"
        "assert c.timer_create(1, (ctypes.c_int * 16)(0, 0, N), ctypes.byref(timer)) == 0\n"
        "c.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 0, 0, 1), None)"
    ),
    "descriptor": (
        "r, w = os.pipe(); fcntl.fcntl(r, fcntl.F_SETOWN, os.getpid())\n"
        "fcntl.fcntl(r, fcntl.F_SETSIG, N); fcntl.fcntl(r, fcntl.F_SETFL, os.O_ASYNC)\n"
        "os.write(w, b'!')"
    ),
    "limit on CPU time": "resource.setrlimit(resource.RLIMIT_CPU, (0, 0))",
}


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("way", WAYS_TO_SEEM_KILLED)
def test_a_command_cannot_seem_killed(python, way, number):
    ending = "\nwhile time.process_time() < 0.1: pass"
    confined = python(f"{LIBC}N = {number:d}\n{WAYS_TO_SEEM_KILLED[way]}{ending}", "all")
    assert confined.wait() in (0, 1, -signal.SIGSYS) and "NameError" not in confined.output


def test_a_kill_after_passing_the_cap_unseen_is_the_commands_doing(python):
    """The warden is stopped, so that the stand-in for the OOM killer is the quicker."""
    code = "os.read(gate, 1); held = b'x' * (80 << 20); os.write(said, b'!'); time.sleep(30)"
    (gate, opens), (hears, said) = os.pipe(), os.pipe()
    confined = python(
        f"gate, said = {gate}, {said}\n{code}", None, [gate, said], memory_bytes=64 << 20
    )
    command = psutil.Process(*confined.pids())
    init, warden = command.parents()[:2]
    warden.suspend()
    os.write(opens, b"!")
    os.read(hears, 1)
    command.kill()
    while init.status() != psutil.STATUS_ZOMBIE:
        time.sleep(0.01)
    warden.resume()
    for descriptor in (gate, opens, hears, said):
        os.close(descriptor)
    assert confined.wait() == -signal.SIGKILL and confined.exceeded is Cap.MEMORY


@pytest.mark.parametrize(
    ("script", "returncode"),
    [
        ("sh -c 'sh -c \"kill -KILL \\$\\$\"; true' | cat", -signal.SIGKILL),
        ("trap 'exit 1' TERM; kill -TERM $$", -signal.SIGTERM),
        ("sh -c 'kill -SEGV $$'; echo Killed; exit 137", 137),
    ],
    ids=["a stage whose failure is ignored", "a driver that catches it", "a crash"],
)
def test_a_compiler_ends_as_its_killed_stage_did(workdir, script, returncode):
    assert run(["sh", "-c", script], Policy(workdir, compiler=True), 30).returncode == returncode
