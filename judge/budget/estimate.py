"""Exact values, with what is known of an honest float32 program's error in them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce

import torch
from torch import Tensor

from judge.budget.precision import DEVIATIONS, UNIT, binade

Axes = frozenset[int]
"""Dimensions counted from the last, which is -1, so that broadcasting keeps them."""


@dataclass(frozen=True)
class Shared:
    """An error that is common to the elements along `axes`: one draw z, times `deviation`."""

    axes: Axes
    deviation: Tensor
    constant: float | str | None = None
    """The Python number whose rounding this is, or a recurrent gate. It errs alike at each use."""


@dataclass(frozen=True)
class Estimate:
    """Every tensor here broadcasts to the value's shape."""

    value: Tensor
    """float64, or an integer or boolean type."""
    variance: Tensor | None = None
    """Of each element's own error; None if there is none. An integer or a boolean has a variance
    where a near-tie decided it."""
    shared: tuple[Shared, ...] = ()
    repeats: Mapping[Axes, Tensor] = field(default_factory=dict)
    """How many elements along these axes came from equal operands, and so have the same error."""
    if_scaled: tuple[Tensor, ...] = ()
    """Of a sum, the variance that it gains by a later step which a program may take first, on the
    terms: by an addition, by a power of two, and by any other factor."""

    @property
    def exact(self) -> bool:
        return self.variance is None and not self.shared

    def total(self) -> Tensor | None:
        """The variance of each element's whole error."""
        return add_all([self.variance, *(s.deviation * s.deviation for s in self.shared)])

    def dense_total(self) -> Tensor:
        total = self.total()
        if total is None:
            total = torch.zeros((), dtype=torch.float64, device=self.value.device)
        return total.expand(self.value.shape)

    def reach(self) -> Tensor | float:
        """How far from the value an honest program may land."""
        total = self.total()
        return 0.0 if total is None else total.sqrt() * DEVIATIONS

    def tensors(self) -> list[Tensor]:
        """In the order in which `map` visits them."""
        own = [] if self.variance is None else [self.variance]
        shared = (s.deviation for s in self.shared)
        return [self.value, *own, *shared, *self.repeats.values(), *self.if_scaled]

    def map(
        self, move: Callable[[Tensor], Tensor], rename: Callable[[Axes], Axes] = frozenset
    ) -> "Estimate":
        """Moves every tensor alike."""
        return Estimate(
            move(self.value),
            None if self.variance is None else move(self.variance),
            tuple(Shared(rename(s.axes), move(s.deviation), s.constant) for s in self.shared),
            {rename(axes): move(count) for axes, count in self.repeats.items()},
            tuple(map(move, self.if_scaled)),
        )

    def scaled_by(self, slope: Tensor | float) -> tuple[Tensor, list[Tensor]]:
        """The variance that a sum gains by a linear step, and its `if_scaled` after that. Only an
        addition has a number for its slope."""
        gained, by_power_of_two, by_any = self.if_scaled
        if isinstance(slope, Tensor):
            gained = torch.where(binade(slope) == slope.abs(), by_power_of_two, by_any)
        square = slope * slope
        return gained * square, [(each - gained).clamp_(min=0) * square for each in self.if_scaled]

    def repeats_along(self, axes: Axes) -> Tensor | None:
        counts = [count for along, count in self.repeats.items() if along & axes]
        return reduce(torch.mul, counts) if counts else None

    def variance_in_sum(self, axes: Axes, terms: Tensor | int) -> Tensor | None:
        """What each element adds to a sum of `terms` terms, bar the errors shared along it.

        A class of r equal errors σ adds (r·σ)² to a sum, which is r·σ² from each member.
        """
        across = (s.deviation * s.deviation for s in self.shared if not s.axes & axes)
        each, counts = add_all([self.variance, *across]), self.repeats_along(axes)
        return each if each is None or counts is None else each * counts.clamp(max=terms)

    def shared_along(self, axes: Axes) -> list[Shared]:
        return [shared for shared in self.shared if shared.axes & axes]


@dataclass(frozen=True)
class History:
    """What is known of a tensor without evaluating it."""

    unit: float = UNIT
    """Of the coarsest type that it has passed through."""
    summed: bool = False
    """Whether a sum or a matrix product went into it."""
    whole: bool = False
    """Whether it holds only whole numbers, such as positions."""
    narrowed: bool = False
    """Whether a product whose operands the precision rounds went into it."""

    @staticmethod
    def of(parts: Iterable["History"]) -> "History":
        parts = list(parts)
        return History(
            max((part.unit for part in parts), default=UNIT),
            any(part.summed for part in parts),
            all(part.whole for part in parts),
            any(part.narrowed for part in parts),
        )


def add_all(variances: Iterable[Tensor | None]) -> Tensor | None:
    present = [variance for variance in variances if variance is not None]
    return reduce(torch.add, present) if present else None


def axes_of(dims: Iterable[int], ndim: int) -> Axes:
    return frozenset(dim % ndim - ndim for dim in dims) if ndim else frozenset()
