"""Times one configuration for Triton's autotuner.

Triton's own way takes 125 ms for each configuration at each size, and 256 MiB of the submission's
memory. And the judge could not tell it from a kernel that never ends.
"""

import statistics
from collections.abc import Callable

import torch

from judge.forms.cuda.driver import checked, cuda
from judge.forms.python.compiling import GAUGE

_MOST_TRIALS = 15
_ENOUGH_MS = 20
_TIMES_L2 = 2
_QUEUEING_CYCLES = 400_000
"""The card waits this long, about 0.2 ms, so that Python's pace is not in the time."""


def benchmark(launch: Callable[[], None], carefully: bool) -> float:
    """Milliseconds. Only the process that will be timed has to choose `carefully`."""
    _trial(launch)  # It may compile.
    if not carefully:
        return _trial(launch)
    size = _TIMES_L2 * torch.cuda.get_device_properties(0).L2_cache_size
    with GAUGE.compiling():
        filler = checked(cuda.cuMemAlloc(size))
        try:
            times: list[float] = []
            while len(times) < _MOST_TRIALS and sum(times) < _ENOUGH_MS:
                stream = torch.cuda.current_stream().cuda_stream
                checked(cuda.cuMemsetD32Async(filler, 0, size // 4, stream))
                times.append(_trial(launch))
        finally:
            cuda.cuMemFree(filler)
    return statistics.median(times)


def _trial(launch: Callable[[], None]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    with GAUGE.trial():
        torch.cuda._sleep(_QUEUEING_CYCLES)
        start.record()
        launch()
        end.record()
        end.synchronize()
    return start.elapsed_time(end)
