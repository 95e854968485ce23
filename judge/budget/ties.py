"""How one derivation treats near-ties: decisions that honest programs may take either way.

The first derivation leaves them in doubt, as variance. Where that is too vague, further ones
settle them, each in its own way; settlements.py holds an output against those.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from judge.budget.errors import NearTie

ANYTHING = math.inf
"""The variance of an integer that a near-tie may move by any amount, such as a position."""

EXACTLY, CONTRARY = 0, 1
"""The ways to settle every tie as the exact values have it, and every one otherwise. Ways 2 + 2b
and 3 + 2b flip the ties whose number has bit b set, and clear. So two ties whose numbers differ in
one of those bits are settled in all four combinations."""

SAME_REACH = 1e-9
"""Two reaches that are relatively this close are the same but for float64's rounding."""

CONTESTED = 1.001
"""On the variance of an extreme that several elements contend for: it is none of them for sure."""

MOST_BITS = 4
"""It bounds the derivations. The ties that touch one element mostly have neighbouring numbers."""

PAIRED_WAYS, MOST_WAYS = 1 + 2 * MOST_BITS, 33
"""Besides the exact one. Those after the paired ones flip ties at random."""


@dataclass(frozen=True)
class Choice:
    """The positions that an output gives for a ranking's."""

    positions: Tensor
    """The ranked dimension is the last."""
    first: int = 0
    """The rank of the first of them."""
    ordered: bool = True
    """False if the output does not show their order."""


Reader = Callable[[Tensor, Tensor], Choice | None]
"""Takes an integer output's exact and given values; None if it does not hold this ranking."""


@dataclass
class Ties:
    way: int | None = None
    """None leaves them in doubt."""
    choices: Mapping[int, Choice] = field(default_factory=dict)
    """By the number of a ranking. It takes these positions wherever an honest program could."""

    # What the derivation has met.
    count: int = 0
    vague: bool = False
    """Whether a tolerance may span a step, and so hold values that neither side gives."""
    manifold: bool = False
    """Whether a tie had more than two sides."""
    crowded: bool = False
    """Whether a tie had more sides than the ways try."""
    chained: bool = False
    """Whether another decision came after a tie, and so may have been changed by it."""
    rankings: list[Reader | None] = field(default_factory=list)

    @property
    def settled(self) -> bool:
        return self.way is not None

    @property
    def flipping(self) -> bool:
        return self.way not in (None, EXACTLY)

    def other_ways(self, most: int) -> range:
        if not self.manifold and most <= PAIRED_WAYS:
            most = min(most, 1 + 2 * (self.count - 1).bit_length() if self.count else 0)
        return range(CONTRARY, CONTRARY + most)

    def noise(self, like: Tensor) -> Tensor:
        """Standard normal numbers, which a way repeats from run to run."""
        seed = self.count * MOST_WAYS + (self.way or 0)
        generator = torch.Generator(like.device).manual_seed(seed)
        return torch.randn(like.shape, generator=generator, dtype=torch.float64, device=like.device)

    def crowd(self, beyond_the_ways: bool = True) -> None:
        """Notes a tie with more than two sides, which takes all the ways."""
        self.manifold = True
        self.crowded |= beyond_the_ways

    def enter_ranking(self, reader: Reader) -> Choice | None:
        self.rankings.append(reader if self.way == EXACTLY else None)
        return self.choices.get(len(self.rankings) - 1)


@dataclass
class Decision:
    """The ties of one operation, which may be computed in many blocks."""

    ties: Ties
    _first: int | None = None
    _count: int = 0

    def flipped(self, tied: Tensor) -> Tensor:
        """Numbers the ties, and marks those that are to go against the exact values."""
        ties = self.ties
        if self._first is None:
            self._first = ties.count
        ties.chained |= ties.count > self._count
        count = int(tied.count_nonzero())
        ties.count, self._count = ties.count + count, self._count + count
        if not ties.way:
            return torch.zeros_like(tied)
        if ties.way == CONTRARY:
            return tied
        if ties.way > PAIRED_WAYS:
            return tied & (ties.noise(tied) > 0)
        bit, clear = divmod(ties.way - 2, 2)
        numbers = tied.flatten().cumsum(0).view(tied.shape) + (self._first - 1)
        return tied & ((numbers >> bit & 1) != clear)

    def rival(self, rivals: Tensor) -> Tensor:
        """To which of so many rivals a flipped tie goes, from 1. Ways that flip it take turns."""
        ties = self.ties
        if (rivals > 1).any():
            ties.crowd(beyond_the_ways=bool((rivals > 1 + MOST_BITS).any()))
        return 1 + (ties.way or 0) // 2 % rivals.clamp(min=1)


def bounded(variance: Tensor | None) -> None:
    """Raises NearTie unless an integer's doubt is one that a tolerance can hold."""
    if variance is not None and not (variance < ANYTHING).all():
        raise NearTie("an integer")
