"""Empties the card's L2 before a timed call, and times PyTorch from there."""

from collections.abc import Callable

import torch

from judge.forms.cuda.driver import cuda
from judge.runner.cards import Card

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

    def time(self, function: Callable[[], object], gated: bool = True) -> float:
        """Unless `gated`, the time begins at the call, as that of a host `solve` does."""
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.flush()
        if gated:
            self.hold()
        start.record()
        if not gated:
            start.synchronize()
        function()
        end.record()
        torch.cuda.synchronize()
        return start.elapsed_time(end)
