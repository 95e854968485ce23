"""The median of repeated times, and how well it is known."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

SETTLED_SHARE = 0.003
SETTLED_MS = 0.0001
"""Finer than this, CUDA's events say nothing."""
_NEAR_SHARE = 0.05
"""A call that is further than this from the middle one is taken to have been disturbed."""

_T = TypeVar("_T")


def lower_quartile(ordered: Sequence[_T]) -> _T:
    """A busy host only ever adds time, so this stays put until most calls are disturbed."""
    return ordered[len(ordered) // 4]


@dataclass(frozen=True)
class Median:
    value: float
    low: float
    high: float
    count: int

    @classmethod
    def of(cls, times: Sequence[float]) -> "Median":
        """With the 95% interval between order statistics, which assumes no distribution.

        The number of samples below the true median is binomial(n, 1/2); the interval drops as
        many samples from each end as leaves at most 2.5% in that tail.

        Some kernels take one of two close times by chance, and the middle sample would be now one
        and now the other. So the value is a mean of the middle third, kept within the interval.
        """
        ordered, count = sorted(times), len(times)
        dropped = 0
        while sum(math.comb(count, k) for k in range(dropped + 2)) <= 0.025 * 2**count:
            dropped += 1
        low, high = ordered[dropped], ordered[-1 - dropped]
        middle, third = statistics.median(ordered), ordered[count // 3 : count - count // 3]
        near = [time for time in third if abs(time - middle) <= _NEAR_SHARE * middle]
        return cls(min(max(statistics.fmean(near or [middle]), low), high), low, high, count)

    @property
    def settled(self) -> bool:
        return (self.high - self.low) / 2 <= max(SETTLED_SHARE * self.value, SETTLED_MS)
