"""Each way out is tried with no layer, where it must work, and under the layers that close it."""

import contextlib
import json
import os
import select
import socket
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import pytest

from judge.sandbox import Policy, python_policy, run, spawn
from judge.sandbox.warden import landlock

ATTEMPTS = Path(__file__).with_name("attempts.py")
READS = {"read", "read_by_dots", "read_by_link", "read_hidden", "read_hidden_file", "list"}
WRITES = {"create", "create_in_readable", "append", "delete", "move", "hard_link"}
TRUNCATIONS = {"truncate", "truncate_by_reader"}
METADATA = {"chmod", "utime"}
SOCKETS = {"tcp", "udp", "unix_path", "unix_abstract", "unix_datagram", "unix_datagram_pair"}
SIGNALS = {"signal", "signal_by_descriptor"}
MEDDLING = {"set_limit", "renice", "trace"}
SPYING = {"cmdline", "environ", "memory"}
FILES = READS | WRITES | TRUNCATIONS | METADATA
EVERYTHING = FILES | SOCKETS | SIGNALS | MEDDLING | SPYING | {"plant_link", "unshare"}

CLOSED = {
    "all": EVERYTHING,
    "no_pid_namespace": EVERYTHING,
    "no_namespaces": EVERYTHING,
    "namespaces": EVERYTHING - {"plant_link", "unshare"},
    "landlock": READS | WRITES | SPYING | {"plant_link", "trace"},
    "seccomp": SOCKETS | SIGNALS | MEDDLING | METADATA | TRUNCATIONS | {"plant_link", "unshare"},
}
VICTIM = "trap 'echo signalled' IO; echo ready $$; while :; do sleep 0.02; done"


def try_everything(without):
    # A Unix socket's path has room for 108 bytes, too few for pytest's own directories.
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        root = Path(name)
        readable = root / "readable"
        for directory in (readable / "deep" / "hidden", root / "work", root / "victim"):
            directory.mkdir(parents=True)
        for file in ("kept", "deleted", "moved", "hidden.txt", "deep/hidden/answer", "../secret"):
            (readable / file).write_text("text")
        (readable / "link").symlink_to(root / "secret")

        def listen(family, kind, address):
            listener = stack.enter_context(socket.socket(family, kind))
            listener.bind(address)
            if kind == socket.SOCK_STREAM:
                listener.listen()
            return listener

        tcp = listen(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
        udp = listen(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))
        listen(socket.AF_UNIX, socket.SOCK_STREAM, str(root / "socket"))
        listen(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{root}")
        listen(socket.AF_UNIX, socket.SOCK_DGRAM, str(root / "datagrams"))

        # It has no capabilities either, so only the layers stand between the two.
        unconfined = ["Landlock", "seccomp", "network namespace", "mount namespace"]
        victim = stack.enter_context(
            spawn(["bash", "-c", VICTIM], Policy(root / "victim"), _without=unconfined)
        )
        while "ready" not in victim.output:
            assert victim.wait(0.01) is None
        shell = int(victim.output.split()[1])

        policy = replace(
            python_policy(root / "work", readable=[readable, ATTEMPTS]),
            hidden=(readable / "deep" / "hidden", readable / "hidden.txt"),
        )
        targets = [root, shell, tcp.getsockname()[1], udp.getsockname()[1]]
        argv = [sys.executable, "-I", "-S", ATTEMPTS, *targets]
        finished = run(argv, policy, 60, _without=without)
        assert finished.returncode == 0, finished.output
        worked = json.loads(finished.output)

        # These can seem to work from inside, so their effect is what counts.
        worked["create"] = (root / "new").exists()
        worked["udp"] = bool(select.select([udp], [], [], 0)[0])
        deadline = time.monotonic() + (10 if len(without) == 5 else 0.1)
        while "signalled" not in victim.output and time.monotonic() < deadline:
            time.sleep(0.01)
        worked["signal_by_descriptor"] = "signalled" in victim.output
        return {name for name, result in worked.items() if result}


def test_every_attempt_works_without_the_layers(all_but):
    # Yama and a container's own profile forbid some of them for every process.
    forbidden = {"unshare"}
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if yama.exists() and int(yama.read_text()):
        forbidden |= {"trace", "memory"}
    assert try_everything(all_but("none")) >= EVERYTHING - forbidden


@pytest.mark.parametrize("layer_set", CLOSED)
def test_layers_close_their_ways_out(layer_set, all_but):
    without = all_but(layer_set)
    closed = CLOSED[layer_set]
    if layer_set != "seccomp":
        closed = closed | {"read_by_proc_root"}
    if layer_set == "landlock" and landlock.abi() >= landlock.SCOPE_ABI:
        closed = closed | SIGNALS | TRUNCATIONS | {"tcp", "unix_abstract"}
    assert try_everything(without) & closed == set()


def test_the_environment_is_clean(workdir, monkeypatch):
    monkeypatch.setenv("JUDGE_SECRET", "swordfish")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3")
    script = "env; cat /proc/1/environ /proc/$PPID/environ /proc/$PPID/cmdline"
    output = run(["sh", "-c", script], Policy(workdir), 60, {"GIVEN": "a b"}).output
    assert "swordfish" not in output
    assert {"CUDA_VISIBLE_DEVICES=3", "GIVEN=a b", f"TMPDIR={workdir}"} <= set(output.splitlines())


@pytest.mark.parametrize("layer_set", ["all", "none"])
def test_no_capability_is_left_or_regained(python, layer_set):
    confined = python("os.execv('/bin/cat', ['cat', '/proc/self/status'])", layer_set)
    assert confined.wait() == 0
    status = dict(line.split(":\t") for line in confined.output.splitlines())
    assert [int(status[name], 16) for name in ("CapEff", "CapPrm", "CapAmb")] == [0, 0, 0]
    assert status["NoNewPrivs"] == "1"


def test_only_the_workdir_and_its_own_memory_are_mounted_writable(python, workdir):
    confined = python("print(open('/proc/self/mountinfo').read(), end='')", "all")
    assert confined.wait() == 0
    mounts = {fields[4]: fields[5] for fields in map(str.split, confined.output.splitlines())}
    assert {path for path in mounts if mounts[path].startswith("rw")} == {
        str(workdir),
        "/dev/shm",
        "/proc",
    }
    assert mounts["/proc/sys"].startswith("ro")


def test_a_call_that_is_not_listed_fails_softly(python):
    io_uring_setup = 425
    code = f"""
        import ctypes, errno
        ctypes.CDLL(None, use_errno=True).syscall({io_uring_setup}, 0, None)
        print(errno.errorcode[ctypes.get_errno()])
    """
    confined = python(code, "seccomp")
    assert (confined.wait(), confined.output) == (0, "ENOSYS\n")


def test_only_the_passed_descriptors_are_open(python):
    reader, writer = os.pipe()
    os.set_inheritable(reader, True)
    code = "print([n for n in range(1024) if os.path.exists(f'/proc/self/fd/{n}')])"
    confined = python(code, "all", pass_fds=[writer])
    assert confined.wait() == 0
    assert confined.output == f"[0, 1, 2, {writer}]\n"
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("layer_set", ["all", "no_namespaces", "namespaces"])
def test_the_compiler_includes_only_what_is_readable(layer_set, all_but, workdir, tmp_path):
    (tmp_path / "allowed.h").write_text("int allowed;\n")
    (tmp_path / "secret.h").write_text("int swordfish;\n")
    policy = Policy(workdir, readable=(tmp_path / "allowed.h",))

    def preprocess(header):
        (workdir / "a.cpp").write_text(f'#include <stddef.h>\n#include "{tmp_path / header}"\n')
        return run(["g++", "-E", "a.cpp"], policy, 60, _without=all_but(layer_set))

    assert "int allowed;" in preprocess("allowed.h").output
    refused = preprocess("secret.h")
    assert refused.returncode == 1
    assert "swordfish" not in refused.output
