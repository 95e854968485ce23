"""How the command ended, told so that a kill from outside is never taken for its own doing.

Submitted code cannot send these signals (see seccomp.py), and a compiler has no cause to.
"""

import contextlib
import os
import signal

from . import kernel

FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
"""What the OOM killer, its cousins such as earlyoom, and people send."""

_TRACEME, _CONT, _SETOPTIONS = 0, 7, 0x4200
_FOLLOW_FORK_AND_VFORK, _REPORT_EXEC = 0x2 | 0x4, 0x10
_ALL_CHILDREN = 0x40000000


def be_traced() -> None:
    """Lets init see how each descendant ends.

    A compiler's driver reports a killed stage only in words, which a source can make it print too.
    Where the system forbids tracing, init sees only the driver's own end.
    """
    with contextlib.suppress(OSError):
        kernel.call("ptrace", _TRACEME, 0, 0, 0)


def wait_for(command: int, traced: bool) -> tuple[int, int]:
    """In init: the return code, and the most bytes that the process which ended had resident."""
    while True:
        pid, status, usage = os.wait4(-1, _ALL_CHILDREN)
        stopped = os.WIFSTOPPED(status)  # Only a traced process is seen to stop, at any signal.
        code = -os.WSTOPSIG(status) if stopped else os.waitstatus_to_exitcode(status)
        if (traced and -code in FROM_OUTSIDE) or (pid == command and not stopped):
            return code, usage.ru_maxrss * 1024
        if stopped:
            _resume(pid, -code)


def _resume(pid: int, number: int) -> None:
    passed_on = 0 if number in (signal.SIGTRAP, signal.SIGSTOP) else number  # Tracing's own.
    with contextlib.suppress(ProcessLookupError):
        kernel.call("ptrace", _SETOPTIONS, pid, 0, _FOLLOW_FORK_AND_VFORK | _REPORT_EXEC)
        kernel.call("ptrace", _CONT, pid, 0, passed_on)
