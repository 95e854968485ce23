"""One byte of shared memory, by which the judge starts a timed `solve` and learns of its end.

Both sides spin on it. A message would put into the judge's clock a wake-up and much cold code,
whose cost varies by tenths of a millisecond. A child that misuses it can only lengthen its own
time, or have its outputs read before they are written.
"""

import fcntl
import mmap
import os
from collections.abc import Callable
from enum import IntEnum


class Phase(IntEnum):
    WAIT = 0
    GO = 1
    DONE = 2


def baton_file() -> int:
    """Sealed, since reading a mapped file that the child had truncated would kill the judge."""
    fd = os.memfd_create("baton", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, 1)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    return fd


class Baton:
    def __init__(self, fd: int) -> None:
        """`fd` stays the caller's to close."""
        self._memory = mmap.mmap(fd, 1)

    def set(self, phase: Phase) -> None:
        self._memory[0] = phase

    def wait(self, phase: Phase, patient: Callable[[], bool] = lambda: True) -> None:
        """Never yields: on a busy host, that gives the core away for milliseconds."""
        while self._memory[0] != phase and patient():
            pass
