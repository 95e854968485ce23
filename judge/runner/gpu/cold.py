"""Empties the card's L2 before a timed call, and times PyTorch from there."""

import functools
from collections.abc import Callable

import torch

from judge.forms.cuda.driver import checked, cuda
from judge.runner.cards import Card
from judge.runner.gpu.child.timer import Timer

_TIMES_L2 = 4
_GATE_SECONDS = 0.001


class ColdCache:
    def __init__(self, card: Card) -> None:
        self._filler = torch.zeros(_TIMES_L2 * card.l2_bytes // 4, device=f"cuda:{card.ordinal}")
        self._gate_cycles = int(_GATE_SECONDS * card.clock_hz)

    def flush(self) -> None:
        """By reading: lines left dirty by a write would be paid for by the timed call."""
        cuda.cuCtxResetPersistingL2Cache()
        self._filler.sum()

    def hold(self) -> None:
        """Keeps the stream busy while Python queues work, as the gate does for a plan."""
        torch.cuda._sleep(self._gate_cycles)

    def time(self, function: Callable[[], object]) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.flush()
        self.hold()
        start.record()
        function()
        end.record()
        torch.cuda.synchronize()
        return start.elapsed_time(end)

    def time_as_host_code(self, function: Callable[[], object]) -> float:
        """By the child's own timer, so that its cost and Python's pace count on both sides."""
        self.flush()
        torch.cuda.synchronize()
        return _timer(self._filler.device.index).host_call(function, witnessed=False)


@functools.cache
def _timer(ordinal: int) -> Timer:
    """Of the current context, which is that card's."""
    return Timer(checked(cuda.cuCtxGetCurrent()))
