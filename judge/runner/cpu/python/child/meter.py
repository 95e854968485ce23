"""Counts a call's steps, which no load on the machine changes, and halts it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

from judge.forms.messages import Fault, RequestFailed
from judge.forms.python.blame import current_line, traceback_here
from judge.forms.python.module import FILE
from judge.runner.cpu.python.protocol import Overrun

# A step is meant to take about a microsecond.
OPERATION = 25
"""Steps for one operation of torch or of Triton, whatever its size."""
ELEMENTS_A_STEP = 200
_LONG_LOOP = 10_000
"""So many lines of host code are more than a few large operations would take."""


class Halted(BaseException):
    """Not an Exception, so that a fallback in the submission does not go on."""


class Meter:
    def __init__(self) -> None:
        self.unchecked: set[str] = set()
        self.diagnose: Callable[[], Overrun] | None = None
        """While a kernel runs: what running out of steps would mean."""
        self._reset(0)

    def _reset(self, limit: int) -> None:
        self.limit, self.steps, self._lines = limit, 0, 0
        self.fault: RequestFailed | None = None
        self.overrun: Overrun | None = None
        self.line = 0

    @property
    def halted(self) -> bool:
        return bool(self.fault or self.overrun)

    @contextmanager
    def counting(self, limit: int) -> Iterator[None]:
        self._reset(limit)
        sys.settrace(self._entered)
        try:
            yield
        finally:
            sys.settrace(None)
            self.limit = sys.maxsize

    @contextmanager
    def untraced(self) -> Iterator[None]:
        """Tracing slows every Python call, and a kernel's operations count themselves."""
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            yield
        finally:
            sys.settrace(tracer)

    def operation(self, elements: int) -> None:
        self.spend(OPERATION + elements // ELEMENTS_A_STEP)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.limit:
            in_host = Overrun.STUCK if self._lines > _LONG_LOOP else Overrun.BUSY
            self.run_out(self.diagnose() if self.diagnose else in_host)

    def run_out(self, overrun: Overrun) -> NoReturn:
        if not self.halted:
            self.overrun, self.line = overrun, current_line(sys._getframe())
        raise Halted

    def fail(self, fault: Fault, detail: str) -> NoReturn:
        """At the user's line that is running now."""
        self.halt(RequestFailed(fault, detail).with_traceback(traceback_here()))

    def halt(self, fault: RequestFailed) -> NoReturn:
        if not self.halted:
            self.fault = fault
        raise Halted

    def _entered(self, frame: FrameType, event: str, value: object) -> Any:
        return self._stepped if frame.f_code.co_filename == FILE else None

    def _stepped(self, frame: FrameType, event: str, value: object) -> Any:
        self._lines += 1
        self.spend(1)
        return self._stepped
