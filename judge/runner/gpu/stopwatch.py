"""Times single calls from a cold L2, and checks host code's times against the judge's own clock.

That clock is a pair of events in the judge's own context: one before it writes the inputs, and one
after it has its own copy of the outputs. A child can do nothing useful outside that span, so the
span less its overhead bounds the true time from below. The overhead is measured on a trivial
kernel, before any submitted code is loaded.
"""

from collections.abc import Callable

import torch

from judge.challenge.call import Call
from judge.forms.messages import REHEARSAL, Mode
from judge.runner.gpu.baton import Phase
from judge.runner.gpu.caller import Caller, Staged
from judge.runner.gpu.cold import ColdCache
from judge.runner.gpu.overhead import measure_overhead
from judge.runner.gpu.strangers import stretch
from judge.runner.interface import TimedRun


class _Stopwatch:
    _caller: Caller

    def saw_stranger(self) -> bool:
        return self._caller.stretch > 1 or stretch() > 1


class Unwitnessed(_Stopwatch):
    """For a form that runs no host code, whose child can be believed."""

    def __init__(self, caller: Caller, cache: ColdCache) -> None:
        self._caller, self._cache = caller, cache
        if not caller.builds:
            caller.load()

    def time(self, call: Call) -> TimedRun:
        staged = self._caller.stage(call, Mode.TIMED)
        staged.buffers.write_inputs()
        self._cache.flush()
        torch.cuda.synchronize()
        reply = self._caller.call(staged, watched=False)
        staged.buffers.copy_outputs()
        self._caller.inspect(staged)
        return TimedRun(staged.buffers.outputs, reply.milliseconds)


class Witnessed(_Stopwatch):
    def __init__(self, caller: Caller, cache: ColdCache, call: Call) -> None:
        """`caller` has run no submitted code yet."""
        self._caller, self._cache = caller, cache
        self._baton = caller.share_baton()
        self._overhead = measure_overhead(lambda: self._rehearse(call))
        caller.load()

    def time(self, call: Call) -> TimedRun:
        staged = self._caller.stage(call, Mode.TIMED)
        reported_ms, span_ms = self._witness(staged)
        self._caller.inspect(staged)
        witnessed_ms = span_ms - self._overhead.milliseconds
        slack_ms = self._overhead.slack(witnessed_ms)
        return TimedRun(staged.buffers.outputs, reported_ms, witnessed_ms, slack_ms)

    def _rehearse(self, call: Call) -> float:
        reported_ms, span_ms = self._witness(self._caller.stage(call, Mode.TIMED, REHEARSAL))
        return span_ms - reported_ms

    def _witness(self, staged: Staged) -> tuple[float, float]:
        """The child's report, and the judge's span."""
        began, ended = (torch.cuda.Event(enable_timing=True) for _ in range(2))

        def relay(pending: Callable[[], bool]) -> None:
            self._cache.hold()
            began.record()
            staged.buffers.write_inputs()
            self._cache.flush()
            torch.cuda.synchronize()
            self._baton.set(Phase.GO)
            self._baton.wait(Phase.DONE, pending)
            staged.buffers.copy_outputs()
            ended.record()

        ended.record()  # torch makes an event when it is first recorded, which must not be timed.
        self._baton.set(Phase.WAIT)
        reply = self._caller.call(staged, watched=False, meanwhile=relay)
        ended.synchronize()
        return reply.milliseconds, began.elapsed_time(ended)
