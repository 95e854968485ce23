"""Times single calls from a cold L2, and checks a `solve`'s times against the judge's own clock.

The judge's clock runs from before it writes the inputs until it has its own copy of the outputs.
A child can do nothing useful outside that span, so the span less its overhead bounds the true
time from below. The overhead is measured on a trivial kernel, before any submitted code is loaded.
"""

import dataclasses
import statistics
import time
from collections.abc import Mapping

import torch

from judge.challenge.call import Call
from judge.runner.gpu.cold import ColdCache
from judge.runner.gpu.link import Link, Staged
from judge.runner.gpu.messages import Mode
from judge.runner.interface import TimedRun

REHEARSALS = 24
MIN_SLACK_MS = 0.05
SLACK_SHARE = 0.05
"""The overhead grows a little with the length of the wait."""


class CardStopwatch:
    def __init__(self, link: Link, cache: ColdCache, call: Call, witnessed: bool) -> None:
        """`link` has run no submitted host code yet, if its times are to be `witnessed`."""
        self._link, self._cache = link, cache
        self._overhead = self._rehearse(call) if witnessed else None
        if not link.builds:
            link.load()

    def time(self, call: Call) -> TimedRun:
        staged = self._link.stage(call, Mode.TIMED)
        outputs, reported_ms, span_ms = self._call(staged)
        self._link.check_memory(staged)
        staged.buffers.verify()
        if self._overhead is None:
            return TimedRun(outputs, reported_ms)
        overhead_ms, slack_ms = self._overhead
        witnessed = span_ms - overhead_ms
        return TimedRun(outputs, reported_ms, witnessed, slack_ms + SLACK_SHARE * witnessed)

    def _rehearse(self, call: Call) -> tuple[float, float]:
        """The overhead's median, and a slack of twice its interquartile range."""
        overheads = []
        for _ in range(REHEARSALS):
            staged = self._link.stage(call, Mode.TIMED)
            empty = dataclasses.replace(staged, request={**staged.request, "do": "rehearse"})
            _, reported_ms, span_ms = self._call(empty)
            overheads.append(span_ms - reported_ms)
        low, middle, high = statistics.quantiles(overheads[REHEARSALS // 4 :])
        return middle, max(2 * (high - low), MIN_SLACK_MS)

    def _call(self, staged: Staged) -> tuple[Mapping[str, torch.Tensor], float, float]:
        torch.cuda.synchronize()
        began = time.perf_counter()
        staged.buffers.write_inputs()
        self._cache.flush()
        torch.cuda.synchronize()
        reply = self._link.call(staged, watched=False)
        outputs = staged.buffers.read_outputs()
        torch.cuda.synchronize()
        return outputs, reply.milliseconds, 1e3 * (time.perf_counter() - began)
