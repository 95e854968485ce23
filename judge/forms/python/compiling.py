"""Tells the judge when a submission's process is compiling or tuning, and so not running.

The judge looks at one shared byte every few milliseconds. Whatever a submission writes there, it
only spends its limit on compiling: a timed call is never given any discount.
"""

import itertools
import mmap
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

RUNNING, COMPILING, FIRST_TRIAL = 0, 1, 2
"""Each trial of a tuner takes the next number, so the judge can tell one that never ends."""


class Gauge:
    def __init__(self) -> None:
        self._byte: bytearray | mmap.mmap = bytearray(1)
        self._trials = itertools.cycle(range(FIRST_TRIAL, 256))
        self.seconds = 0.0
        """Not spent running, since the last `reset`."""

    def share(self, fd: int) -> None:
        self._byte = mmap.mmap(fd, 1)

    def reset(self) -> None:
        self._byte[0], self.seconds = RUNNING, 0.0

    def compiling(self) -> AbstractContextManager[None]:
        return self._showing(COMPILING)

    def trial(self) -> AbstractContextManager[None]:
        return self._showing(next(self._trials))

    @contextmanager
    def _showing(self, activity: int) -> Iterator[None]:
        before, began = self._byte[0], time.monotonic()
        self._byte[0] = activity
        try:
            yield
        finally:
            self._byte[0] = before
            if before == RUNNING:
                self.seconds += time.monotonic() - began


GAUGE = Gauge()
"""One for the process, as the hooks in its libraries are."""
compiling = GAUGE.compiling
