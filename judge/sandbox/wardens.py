"""The two ways to start a warden: afresh, for a program; or as a copy of this process."""

import os
import subprocess
import traceback
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NoReturn

import psutil

from judge.sandbox.policy import inherited_environment
from judge.sandbox.probe import warden_command
from judge.sandbox.warden.main import confined_process

Warden = subprocess.Popen[bytes] | psutil.Process


def executed(streams: Sequence[int], pass_fds: Sequence[int]) -> Warden:
    stdin, stdout, stderr = streams
    return subprocess.Popen(
        warden_command("main"),
        env=inherited_environment(),
        cwd="/",
        stdin=stdin,
        stdout=stdout,
        stderr=stderr,
        pass_fds=pass_fds,
        start_new_session=True,
    )


def forked(function: Callable[[], int], streams: Sequence[int], pass_fds: Sequence[int]) -> Warden:
    if pid := os.fork():
        return psutil.Process(pid)
    try:
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        become_warden(function, pass_fds)
    finally:
        os._exit(1)


def become_warden(function: Callable[[], int | None], pass_fds: Sequence[int]) -> NoReturn:
    """In a new fork, whose standard streams lead to the judge."""
    code = 1
    try:
        os.setsid()
        _close_all_but(pass_fds)
        orders, _ = confined_process()
        _close_all_but(pass_fds)
        os.environ.clear()
        os.environ.update(orders.env)
        code = function() or 0
    except BaseException:
        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        os._exit(code)


def _close_all_but(kept: Sequence[int]) -> None:
    for low, high in pairwise([2, *sorted(kept), os.sysconf("SC_OPEN_MAX")]):
        os.closerange(low + 1, high)
