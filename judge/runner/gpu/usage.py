"""Who holds how much of a card's memory, by the driver's own account."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import pynvml

from judge.challenge.manifest import MIB
from judge.records.errors import Stop
from judge.records.verdict import Verdict
from judge.runner.cards import Card

DRIVER_MEMORY = 64 * MIB
"""What the driver may take for a submission's code and streams, beyond the submission's limit."""
_REST = 10
"""The driver answers under one lock, and slowly on a crowded card. So a call is watched for only
one part in this many of its time."""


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


@dataclass
class MemoryAccount:
    """Holds a child to its limit. The driver sees what no interposer does: stacks and pools."""

    usage: Usage
    find_pids: Callable[[], list[int]]
    limit: int
    static_bytes: int
    driver_bytes: int = DRIVER_MEMORY
    own_bytes: int = 0
    """What the child held before any submitted code ran; 0 where the driver does not say."""
    seen_bytes: int = 0
    """The most beyond that during this call."""
    _pids: list[int] = field(default_factory=list)
    _known_pids: set[int] = field(default_factory=set)
    _rested_at: float = 0

    def held(self) -> int:
        began = time.monotonic()
        usage = self.usage.by_process()
        self._rested_at = began + _REST * (time.monotonic() - began)
        if not usage.keys() <= self._known_pids:  # Host code may have started another process.
            self._known_pids |= usage.keys()
            self._pids = self.find_pids()
        return sum(usage.get(pid, 0) for pid in self._pids) - self.own_bytes

    def watch(self, scratch_bytes: int) -> None:
        if time.monotonic() >= self._rested_at:
            self.check(scratch_bytes)

    def check(self, scratch_bytes: int) -> None:
        if self.own_bytes:
            self.seen_bytes = max(self.seen_bytes, self.held())
        if (taken := self.seen_bytes + scratch_bytes) > self.limit + self.driver_bytes:
            raise self.over_limit(taken)

    def peak(self, scratch_bytes: int, allocated_bytes: int) -> int:
        """The exact count, unless the driver has seen much more."""
        counted = allocated_bytes + self.static_bytes
        unseen = self.seen_bytes - counted
        return scratch_bytes + counted + (unseen if unseen > self.driver_bytes else 0)

    def over_limit(self, taken: int | None) -> Stop:
        amount = f"{taken / MIB:,.0f} MiB of device memory" if taken else "all the device's memory"
        limit = self.limit // MIB
        return Stop(Verdict.MEMORY_LIMIT, f"asked for {amount}; the limit is {limit:,} MiB")
