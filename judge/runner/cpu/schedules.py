"""The orders in which threads and blocks can run, and which of them a run's conflicts call for."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, IntFlag

from judge.runner.interface import Schedule


class Order(IntFlag):
    """With none of these, blocks, warps and lanes go in rising order, each as far as it can."""

    PLAIN = 0
    THREADS_REVERSED = 1
    THREADS_IN_STEP = 2
    """All threads finish their writes before any reads, and their reads before any writes."""
    BLOCKS_REVERSED = 4
    BLOCKS_INTERLEAVED = 8
    """Four blocks at a time keep step in that way, in global memory."""
    FINDING_CONFLICTS = 16
    """As the plain order does."""
    ABSENT_LANES_LARGE = 32
    """A shuffle reads a large number, and not zero, from a lane that takes no part."""


class Reach(IntEnum):
    """How far apart two threads are that use one word with nothing to put them in order."""

    LANES = 1
    WARPS = 2
    BLOCKS = 3


@dataclass(frozen=True)
class Conflict:
    block_distance: int
    witness: str
    """The two accesses. Empty where they were atomic, part of a word, or changed nothing."""
    updates: bool
    """One thread read the word that the other wrote, and then changed it."""


@dataclass(frozen=True)
class CpuSchedule(Schedule):
    order: Order = Order.PLAIN
    block_stride: int = 1
    plain_steps: float = math.inf
    """What the same call took in the plain order."""


_FAULTS = {
    Reach.LANES: "The code relies on a warp's lanes moving in lockstep, without __syncwarp()",
    Reach.WARPS: "A __syncthreads() is missing",
    Reach.BLOCKS: "Blocks share global memory, and CUDA runs them in any order",
}
_LOST_UPDATES = "Threads update one word, so use an atomic such as atomicAdd"
_BETWEEN = {
    Reach.LANES: "in another lane of the warp",
    Reach.WARPS: "in another warp, with no barrier between",
    Reach.BLOCKS: "in another block of the same launch",
}

BACKWARDS = CpuSchedule(
    "all reversed",
    "The answer changes when blocks and threads run in the opposite order, or from call to call.",
    Order.THREADS_REVERSED | Order.BLOCKS_REVERSED,
)
SECOND_OPINION = CpuSchedule(
    "threads in step", order=Order.THREADS_IN_STEP | Order.FINDING_CONFLICTS
)
"""For a call that the plain order could not finish."""
OTHER_SHUFFLES = CpuSchedule("other shuffles", order=Order.ABSENT_LANES_LARGE)


def schedules_for(conflicts: Mapping[Reach, Conflict]) -> list[CpuSchedule]:
    """None where nothing conflicts, since every order then gives the same answer."""
    schedules = []
    if within_block := [reach for reach in (Reach.WARPS, Reach.LANES) if reach in conflicts]:
        meaning = _meaning(within_block, conflicts, "a block's threads")
        schedules += [
            CpuSchedule("threads in step", meaning, Order.THREADS_IN_STEP),
            CpuSchedule("threads reversed", meaning, Order.THREADS_REVERSED),
        ]
    if conflict := conflicts.get(Reach.BLOCKS):
        meaning = _meaning([Reach.BLOCKS], conflicts, "the blocks")
        stride = conflict.block_distance
        schedules += [
            CpuSchedule("blocks interleaved", meaning, Order.BLOCKS_INTERLEAVED, stride),
            CpuSchedule("blocks reversed", meaning, Order.BLOCKS_REVERSED),
        ]
    return schedules


def _meaning(reaches: list[Reach], conflicts: Mapping[Reach, Conflict], movers: str) -> str:
    for reach in reaches:
        if conflicts[reach].updates:
            return f"{_LOST_UPDATES}: {conflicts[reach].witness} {_BETWEEN[reach]}."
    for reach in reaches:
        if witness := conflicts[reach].witness:
            return f"{_FAULTS[reach]}: {witness} {_BETWEEN[reach]}."
    if reaches == [Reach.LANES]:
        return f"{_FAULTS[Reach.LANES]}, or on the order of their atomic operations."
    return f"The answer depends on the order in which {movers} run."
