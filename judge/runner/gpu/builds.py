"""The judge's side of what a Python submission compiles as it runs: the time, and the results."""

import mmap
import os
import time
from collections.abc import Callable

from judge.forms.python.compiling import FIRST_TRIAL, RUNNING
from judge.forms.python.package import COMPILE_SECONDS
from judge.records.errors import CompileError
from judge.runner.gpu.baton import baton_file

TRIAL_SLOWDOWN = 4
"""How many times a call's limit one run of one configuration may take while it is being tuned."""


class Builds:
    """Of one grading, through all its children."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.archive: int | None = None
        """What the last child has handed on. It is the submission's, and is never read here."""

    def keep(self, write: Callable[[int], None]) -> None:
        """The earlier archive stays if `write` leaves the new one empty."""
        fd: int | None = os.memfd_create("builds", os.MFD_CLOEXEC)
        try:
            assert fd is not None
            write(fd)
            if os.fstat(fd).st_size:
                fd, self.archive = self.archive, fd
        finally:
            if fd is not None:
                os.close(fd)

    def close(self) -> None:
        if self.archive is not None:
            os.close(self.archive)
        self.archive = None


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def passed(self) -> bool:
        return time.monotonic() > self._end


class Gauge:
    """The byte in which one child shows that it is compiling or tuning."""

    def __init__(
        self, builds: Builds, share: Callable[[int], None], on_change: Callable[[bool], None]
    ) -> None:
        """`on_change` is told whenever the child is seen to begin that, or to end it."""
        self.builds, self._on_change, self._compiling = builds, on_change, False
        fd = baton_file()
        try:
            self._byte = mmap.mmap(fd, 1)
            share(fd)
        finally:
            os.close(fd)

    def read(self) -> int:
        activity = self._byte[0]
        if self._compiling != (activity != RUNNING):
            self._compiling = not self._compiling
            self._on_change(self._compiling)
        return activity


class RunningDeadline(Deadline):
    """It stands still while the child compiles or tunes, which has a limit of its own."""

    def __init__(self, seconds: float, gauge: Gauge) -> None:
        super().__init__(seconds)
        self._gauge, self._trial_seconds = gauge, TRIAL_SLOWDOWN * seconds
        self._looked = self._changed = time.monotonic()
        self._activity = RUNNING

    def passed(self) -> bool:
        now, activity, builds = time.monotonic(), self._gauge.read(), self._gauge.builds
        step, self._looked = now - self._looked, now
        if activity != self._activity:
            self._activity, self._changed = activity, now
        if activity == RUNNING:
            return now > self._end
        self._end += step
        builds.seconds += step
        if builds.seconds > COMPILE_SECONDS:
            raise CompileError(
                f"compiling and autotuning took longer than their limit of {COMPILE_SECONDS} s"
            )
        return activity >= FIRST_TRIAL and now - self._changed > self._trial_seconds
