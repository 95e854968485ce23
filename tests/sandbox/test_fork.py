"""A fork of this process is confined as a program is."""

import errno
import os
import socket
import sys
import time
from pathlib import Path

import pytest

from judge.sandbox import Cap, Policy, layers, spawn

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def finish(function, workdir, *spawning, **policy):
    with spawn(function, Policy(workdir, seconds=30, **policy), *spawning) as confined:
        return confined.wait(40), confined.output, confined.exceeded


def test_it_keeps_its_modules_and_only_the_descriptors_and_variables_it_is_given(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("SECRET", "1")
    ours, theirs = socket.socketpair()

    def child():
        with pytest.raises(OSError, match=os.strerror(errno.EBADF)):
            os.fstat(ours.fileno())
        theirs.send(f"{'pytest' in sys.modules} {os.getenv('SECRET')} {os.getenv('A')}".encode())
        Path("note").write_text("written")
        os.write(1, b"printed")
        return 7

    with ours, theirs:
        assert finish(child, tmp_path, {"A": "b"}, [theirs.fileno()]) == (7, "printed", None)
        assert ours.recv(99) == b"True None b"


def test_it_cannot_read_outside_its_folder(tmp_path):
    if not any(
        layer.present for layer in layers() if layer.name in ("Landlock", "mount namespace")
    ):
        pytest.skip("this machine cannot hide files")
    (tmp_path / "work").mkdir()
    (secret := tmp_path / "secret").write_text("the answer")
    code, output, _ = finish(lambda: os.write(1, secret.read_bytes()), tmp_path / "work")
    assert code == 1 and str(secret) in output and "the answer" not in output


def test_it_is_held_to_its_caps(tmp_path):
    def child():
        for _ in range(8):
            if not os.fork():
                break
        time.sleep(20)
        return 0

    assert finish(child, tmp_path, processes=4)[2] is Cap.PROCESSES
