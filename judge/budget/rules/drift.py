"""The rounding of a sum, read from its own terms.

Adding t to a partial sum whose spacing is q errs by round(t/q)·q − t, whatever that sum is. So the
terms show how far any chain of additions drifts, and whether it rounds at all.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.precision import DEVIATIONS, DRIFT, ROUNDING, UNIT, binade, finite, sum_variance

LONG = 2**14
"""Up to this many terms the worst drift is under 0.05%, and reading it is not worth the passes."""

SEGMENTS = 64
"""The drift is followed through this many stretches, since in sorted terms it may come and go."""

HEADROOM = 1.25
"""Over the largest partial sum seen, for another order's and for the drift itself."""

HALVINGS = (1, 1 / 2, 1 / 4)
"""The spacings read, over the peak's. Terms that lean at a finer one lean at these too, since a
coarser grid is part of a finer one."""

SCALINGS = (2.3, 1.87, 1.43, 1.09)
"""The spacings read where a program may scale the terms first, in u times the peak: it may then be
anything from 1 to 2. No two are in a simple ratio, so that no range of terms suits them all."""

TREND = 16
"""Of 64 unrelated stretches, 4.7 ± 1.8 hold a new maximum. With this many, the terms are rising."""

CHAIN = 1024
"""The roundings that an exact sum is allowed once it is scaled or added to. A program may start it
from the other number, or take a mean by Welford's method, as torch's own variance does."""


def in_segments(tensor: Tensor, axis: int, points: int) -> Tensor:
    """Splits an axis into `points` segments of one length, padded with zeros."""
    length = -(-tensor.shape[axis] // points)
    if missing := length * points - tensor.shape[axis]:
        tensor = torch.constant_pad_nd(tensor, (0, 0) * (-1 - axis) + (0, missing))
    return tensor.unflatten(axis, (points, length))


def in_chunks(tensor: Tensor, axis: int) -> Sequence[Tensor]:
    """A long row is held whole, but what is computed from it need not be."""
    most = 2**18 if tensor.is_cpu else 2**23
    return tensor.split(max(1, most * tensor.shape[axis] // max(tensor.numel(), 1)), axis)


def grain(terms: Tensor) -> Tensor:
    """The largest power of two that divides each term. It is infinite for a zero."""
    sizes = terms.abs()
    bits = sizes.view(torch.int64)
    lowest_bit = sizes - (bits & (bits - 1)).view(torch.float64)
    return torch.where(binade(sizes) == sizes, sizes, lowest_bit).masked_fill_(sizes == 0, math.inf)


def is_exact(finest_grain: Tensor, total: Tensor, total_of_sizes: Tensor) -> Tensor:
    """Whether float32 holds every partial sum in any order. The largest takes one sign's terms."""
    return (total_of_sizes + total.abs()) / 2 * UNIT <= finest_grain


@dataclass(frozen=True)
class Partials:
    """What sets the size of a sum's roundings, as `sum_variance` takes it."""

    terms: Tensor
    peak_squared: Tensor
    squares: Tensor

    def reach(self) -> Tensor:
        return torch.add(self.peak_squared, self.squares, alpha=0.5).sqrt_()

    def variance(self, drift: Tensor) -> Tensor:
        return finite(sum_variance(self.terms, self.peak_squared, self.squares, drift))


class Drift(NamedTuple):
    """The deviations by which a sum drifts."""

    as_given: Tensor
    at_any_scale: Tensor
    """For a program whose terms are these times a factor: x/N, or the weights of a softmax."""

    @staticmethod
    def unread(like: Tensor) -> "Drift":
        worst = like.new_full((), math.inf)
        return Drift(worst, worst)


def read_drift(rows: Tensor, partials: Partials) -> Drift:
    """An online softmax also rescales its sum at each new maximum, and Welford's mean of rising
    terms takes equal steps. Those drift as equal terms do."""
    if rows.shape[-1] <= LONG:
        return Drift.unread(rows)
    segments, reach = in_segments(rows, -1, SEGMENTS), partials.reach()
    spacing = binade(reach * HEADROOM) * (2 * UNIT)
    read, tops = partial(_read, segments, partials.terms), segments.amax(-1)
    rising = torch.maximum(_new_maxima(tops), _new_maxima(tops.flip(-1))) >= TREND
    drifts = [
        read(spacing, HALVINGS, [_rounding]),
        read(spacing, [1 / 2], [_on_the_grid]),
        read(reach * UNIT, SCALINGS, [_rounding, _rounding_out_of_step]),
        reach * partials.terms * DRIFT * rising,
    ]
    return Drift(drifts[0], torch.stack(drifts).amax(0))


def _new_maxima(values: Tensor) -> Tensor:
    return (values.cummax(-1).values.diff() > 0).sum(-1)


Wave = Callable[[Tensor, Tensor], Tensor]
"""Of terms in units of a spacing, given as their nearest whole numbers and what is left over."""


def _rounding(whole: Tensor, left_over: Tensor) -> Tensor:
    return left_over


def _rounding_out_of_step(whole: Tensor, left_over: Tensor) -> Tensor:
    """Terms that crowd about a multiple of the spacing round evenly there, but lean at a spacing
    close by. This wave peaks where the rounding error crosses zero."""
    return left_over.abs().mul_(2).sub_(0.5).mul_(whole.sign())


def _on_the_grid(whole: Tensor, left_over: Tensor) -> Tensor:
    """Terms on a grid, such as whole numbers, all lean one way at the few scales that nearly map
    it to the spacing. No sample of scales would find those."""
    return whole.sign().mul_(left_over == 0).mul_(0.5)


def _read(
    segments: Tensor,
    terms: Tensor,
    spacing: Tensor,
    multiples: Sequence[float],
    waves: Sequence[Wave],
) -> Tensor:
    """The most that any stretch of the terms leans, made to use half the budget. Two deviations of
    chance are taken off, since `sum_variance` allows for that already."""
    pieces = []
    for piece in in_chunks(segments, -2):
        scaled, sums = (piece / spacing[..., None, None]).float(), []
        for multiple in multiples:
            steps = scaled / multiple
            whole = steps.round()
            left_over = steps.sub_(whole)
            sums += [wave(whole, left_over).sum(-1) for wave in waves]
        pieces.append(torch.stack(sums))
    course = torch.cat(pieces, -1).double().cumsum(-1)
    lean = course.amax(-1).clamp(min=0) - course.amin(-1).clamp(max=0)
    beyond_chance = (lean - 2 * (terms / 12).sqrt()).clamp_(min=0)
    sizes = segments.new_tensor([multiple for multiple in multiples for _ in waves])
    return (beyond_chance.movedim(0, -1) * sizes).amax(-1) * spacing * (2 / DEVIATIONS)


def barely_rounded(inherited: Tensor | None, partials: Partials) -> Tensor:
    """Whether the terms came from plain arithmetic, such as (a − b)². Then, if they add exactly,
    they were computed exactly too. An exponential's terms have a free scale, and 16 roundings."""
    limit = partials.squares * (8 * ROUNDING)
    return torch.ones_like(limit, dtype=torch.bool) if inherited is None else inherited <= limit


def rounded_sum(
    value: Tensor, inherited: Tensor | None, partials: Partials, exact: Tensor, drift: Drift
) -> Estimate:
    """Terms that inherit an error were computed, and a program may do that at its own scale."""
    scaled = partials.variance(drift.at_any_scale)
    own = partials.variance(drift.as_given).masked_fill_(exact, 0)
    if inherited is not None:
        own = torch.where((inherited == 0) | exact, own, scaled)
    chain = replace(partials, terms=partials.terms.clamp(max=CHAIN))
    inexact = chain.variance(value.new_zeros(())).masked_fill_(~exact, 0)
    variance = own if inherited is None else finite(own + inherited)
    return Estimate(value, variance, if_scaled=(inexact, inexact, scaled - own))
