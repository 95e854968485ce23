"""However a command or the judge ends, nothing stays behind."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import judge
from tests.processes import assert_all_end

layer_sets = pytest.mark.parametrize("layer_set", ["all", "no_namespaces", "none"])

DAEMON = """
if os.fork() == 0:
    try:
        os.setsid()
    except PermissionError:
        pass
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print("ready")
        time.sleep(60)
    os._exit(0)
os.wait()
print("ready")
"""

JUDGE = """
import json, os, sys, threading, time
from pathlib import Path
from judge.sandbox import Policy, spawn

workdir, without, forks = json.loads(sys.argv[1])
policy = Policy(Path(workdir), disposable=True)
confined = spawn(["sh", "-c", "touch left; sleep 60 & echo ready; wait"], policy, _without=without)
while not confined.output:
    time.sleep(0.01)
if forks and os.fork() == 0:
    sys.stdin.read()
    os._exit(0)
print(flush=True)
time.sleep(60)
"""


def tree_of(confined):
    while confined.output.count("ready") < 2:
        assert confined.wait(0.01) is None, confined.output
    processes = [psutil.Process(pid) for pid in confined.pids()]
    assert len(processes) == 2
    return processes


@layer_sets
@pytest.mark.parametrize("ending", ["kill", "exit"])
def test_a_daemon_is_gone_when_the_command_is(python, layer_set, ending, workdir):
    confined = python(DAEMON + "while not os.path.exists('end'): time.sleep(0.01)", layer_set)
    processes = tree_of(confined)
    if ending == "kill":
        confined.kill()
    else:
        (workdir / "end").touch()
    assert confined.wait() == {"kill": -9, "exit": 0}[ending]
    assert not any(process.is_running() for process in processes)
    assert confined.pids() == []


@pytest.mark.parametrize("layer_set", ["all", "no_namespaces"])
def test_a_process_that_keeps_changing_its_number_is_caught(python, layer_set):
    reader, writer = os.pipe()
    code = """
        if os.fork():
            time.sleep(60)
        print("ready")
        for _ in range(5000):
            if os.fork():
                os._exit(0)
        time.sleep(60)
    """
    confined = python(code, layer_set, pass_fds=[writer])
    os.close(writer)
    while not confined.output:
        assert confined.wait(0.01) is None
    confined.kill()
    os.set_blocking(reader, False)
    assert os.read(reader, 1) == b""
    os.close(reader)


@pytest.mark.parametrize("layer_set", ["all", "no_namespaces"])
def test_the_tree_dies_with_its_warden(python, layer_set):
    confined = python(DAEMON + "time.sleep(60)", layer_set)
    processes = tree_of(confined)
    (warden,) = [parent for parent in processes[0].parents() if parent.ppid() == os.getpid()]
    warden.kill()
    assert confined.wait() == -9
    assert_all_end(processes)


@pytest.mark.parametrize(
    ("layer_set", "ending", "forks"),
    [
        ("all", signal.SIGKILL, False),
        ("all", signal.SIGKILL, True),
        ("all", signal.SIGINT, False),
        ("none", signal.SIGKILL, False),
    ],
)
def test_nothing_outlives_the_judge(layer_set, ending, forks, all_but, workdir):
    argv = [sys.executable, "-c", JUDGE, json.dumps([str(workdir), all_but(layer_set), forks])]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(argv, cwd=Path(judge.__file__).parents[1], **pipes) as process:
        assert process.stdout.readline() == b"\n", process.stderr.read()
        descendants = psutil.Process(process.pid).children(recursive=True)
        sandboxed = [child for child in descendants if JUDGE not in child.cmdline()]
        assert len(sandboxed) == 4
        assert (workdir / "left").exists()
        process.send_signal(ending)
        assert_all_end(sandboxed)
        process.kill()
    assert not workdir.exists()


@pytest.mark.parametrize("layer_set", ["all", "no_namespaces", "namespaces", "seccomp"])
def test_the_command_cannot_end_its_keepers(python, layer_set):
    code = """
        try:
            os.kill(os.getppid(), signal.SIGKILL)
        except PermissionError:
            pass
        time.sleep(0.1)
        sys.exit(7)
    """
    assert python(code, layer_set).wait() == 7
