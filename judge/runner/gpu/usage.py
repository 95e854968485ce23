"""Who holds how much of a card's memory, by the driver's own account."""

import os

import pynvml

from judge.runner.cards import Card


class Usage:
    def __init__(self, card: Card) -> None:
        try:
            pynvml.nvmlInit()
            self._handle = pynvml.nvmlDeviceGetHandleByUUID(card.uuid)
        except pynvml.NVMLError:
            self._handle = None

    def by_process(self) -> dict[int, int]:
        """Empty where the driver does not say, as in some containers."""
        if self._handle is None:
            return {}
        try:
            processes = pynvml.nvmlDeviceGetComputeRunningProcesses(self._handle)
        except pynvml.NVMLError:
            return {}
        usage = {process.pid: process.usedGpuMemory or 0 for process in processes}
        return usage if os.getpid() in usage else {}
