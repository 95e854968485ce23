"""What the judge's own clock adds to a call, and how well that is known."""

from collections.abc import Callable
from dataclasses import dataclass

from judge.runner.samples import lower_quartile

WARM_UPS = 6
ROUND = 18
MAX_ROUNDS = 4
MIN_SLACK_MS = 0.05
MAX_SPREAD_MS = 0.05
"""More is a busy host's doing. To allow for it would be to let a false report gain as much."""
SLACK_SHARE = 0.01
"""The overhead grows a little with the length of the wait, as the host's caches cool."""


@dataclass(frozen=True)
class Overhead:
    least: float
    spread: float
    """From the least to the lower quartile."""

    @property
    def milliseconds(self) -> float:
        return self.least + self.spread

    def slack(self, witnessed_ms: float) -> float:
        return max(2 * self.spread, MIN_SLACK_MS) + SLACK_SHARE * max(witnessed_ms, 0)


def measure_overhead(rehearse: Callable[[], float]) -> Overhead:
    """A disturbed round is followed by another, for the sake of a truer least."""
    for _ in range(WARM_UPS):
        rehearse()
    samples: list[float] = []
    for _ in range(MAX_ROUNDS):
        samples = sorted([*samples, *(rehearse() for _ in range(ROUND))])
        if (spread := lower_quartile(samples) - samples[0]) <= MAX_SPREAD_MS:
            break
    return Overhead(samples[0], min(spread, MAX_SPREAD_MS))
