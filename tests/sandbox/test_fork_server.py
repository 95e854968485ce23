"""A fork server's children have its libraries, and nothing of the judge's or of another's."""

import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from judge.records.errors import JudgeError
from judge.sandbox import Cap, ForkServer, Policy, SharedServer, spawn
from tests.processes import assert_all_end

LIBRARY = """
import mmap, os, subprocess, tempfile, time

loads, marks = [], []

def preload(*words):
    loads.extend(words)
    tempfile.gettempdir()

def shares():
    marks.append(mmap.mmap(-1, 4096))

def fails():
    raise ImportError("no such library")

def tell(fd, mark):
    opened = [n for n in range(3, 1024) if os.path.exists(f"/proc/self/fd/{n}")]
    own_folder = tempfile.gettempdir() == os.getcwd()
    facts = loads, marks, os.getenv("SECRET"), os.getenv("A"), fd in opened, own_folder
    os.write(fd, repr(facts).encode())
    marks.append(mark)
    print(b"swordfish" in open("/proc/self/environ", "rb").read())
    return subprocess.call(["sh", "-c", "exit 7"])

def touch_interpreter():
    os.chmod("/proc/self/exe", os.stat("/proc/self/exe").st_mode)

def sleep(children=0):
    for _ in range(children):
        if not os.fork():
            break
    time.sleep(20)
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    (folder / "slow.py").write_text(LIBRARY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        patch.setenv("SECRET", "swordfish")
        patch.syspath_prepend(folder)
        yield folder


@pytest.fixture(scope="module")
def server(library):
    server = ForkServer("slow:preload", "once")
    yield server
    server.close()


def finish(command, workdir, *spawning, **policy):
    with spawn(command, Policy(workdir, seconds=30, **policy), *spawning) as confined:
        return confined.wait(40), confined.output, confined.exceeded


def test_each_child_has_the_libraries_and_nothing_of_the_last_child(server, workdir):
    for mark in ("first", "second"):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = server.command("slow:tell", theirs.fileno(), mark)
            assert finish(command, workdir, {"A": mark}, [theirs.fileno()]) == (7, "False\n", None)
            assert ours.recv(99).decode() == repr((["once"], [], None, mark, True, True))


def test_a_child_is_held_to_its_caps(server, workdir):
    assert finish(server.command("slow:sleep", 8), workdir, processes=4)[2] is Cap.PROCESSES


def test_a_child_cannot_change_the_interpreter_that_it_was_forked_from(server, workdir, all_but):
    all_but("seccomp")
    code, output, _ = finish(server.command("slow:touch_interpreter"), workdir)
    assert code == 1 and "PermissionError" in output


@pytest.mark.parametrize(
    ("preload", "cause"), [("fails", "no such library"), ("shares", "made shared memory")]
)
def test_a_server_that_cannot_serve_says_why(library, workdir, preload, cause):
    server = ForkServer(f"slow:{preload}")
    with pytest.raises(JudgeError, match=cause):
        finish(server.command("slow:sleep"), workdir)
    server.close()


def test_a_killed_server_takes_its_children_along_and_is_replaced(library, workdir):
    shared = SharedServer("slow:preload")
    first = shared()
    with spawn(first.command("slow:sleep"), Policy(workdir)) as confined:
        assert shared() is first
        os.kill(first.pid, signal.SIGKILL)
        assert confined.wait(10) == -signal.SIGKILL
    assert shared() is not first
    for server in (first, shared()):
        server.close()


def test_nothing_outlives_a_judge_that_is_killed(library, workdir):
    script = (
        "import pathlib, time; from judge.sandbox import *\n"
        f"policy = Policy(pathlib.Path({str(workdir)!r}), disposable=True)\n"
        "child = spawn(ForkServer('slow:preload').command('slow:sleep'), policy)\n"
        "print(flush=True); time.sleep(20)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as judge:
        judge.stdout.readline()
        family = psutil.Process(judge.pid).children(recursive=True)
        judge.kill()
    assert len(family) == 4
    assert_all_end(family, seconds=10)
    assert not workdir.exists()
