"""Sums, means and running sums, in any order."""

import math
from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Axes, Estimate, add_all
from judge.budget.operand import Operand
from judge.budget.precision import UNIT, WHOLE_LIMIT, finite, sample_points, sum_variance
from judge.budget.rules.elementwise import stored_as
from judge.budget.rules.integers import on_integers
from judge.budget.rules.narrow import partly_common
from judge.budget.rules.reduction import Dims, as_rows, reduce_rows, reduced_axes
from judge.budget.rules.repeats import with_near_neighbours
from judge.budget.rules.table import composite, rule
from judge.budget.step import Step


def in_segments(tensor: Tensor, axis: int, points: int) -> Tensor:
    """Splits an axis into `points` segments of one length, padded with zeros."""
    length = -(-tensor.shape[axis] // points)
    if missing := length * points - tensor.shape[axis]:
        tensor = torch.constant_pad_nd(tensor, (0, 0) * (-1 - axis) + (0, missing))
    return tensor.unflatten(axis, (points, length))


def count_terms(rows: Tensor, axis: int = -1) -> Tensor:
    """Adding a zero does not round."""
    return (rows != 0).sum(axis, keepdim=True, dtype=torch.float64)


def sum_of(part: Estimate, axes: Axes, whole: bool = False, narrow: bool = False) -> Estimate:
    rows = as_rows(part.value, axes).double()
    partial_sums = in_segments(rows, -1, sample_points(rows.shape[-1])).sum(-1).cumsum(-1)
    peak = (partial_sums * partial_sums).amax(-1)
    variance = sum_variance(count_terms(rows).squeeze(-1), peak, (rows * rows).sum(-1))
    if whole:
        variance = variance * (rows.abs().sum(-1) > WHOLE_LIMIT)
    if narrow and len(axes) == 1:
        part = with_near_neighbours(part, min(axes))
    if (inherited := part.variance_in_sum(axes, rows.shape[-1])) is not None:
        variance += as_rows(inherited, axes).sum(-1)
    for shared in part.shared_along(axes):
        common = shared.deviation.sum(tuple(shared.axes & axes), keepdim=True)
        variance += as_rows(common * common, axes).sum(-1)
    return Estimate(partial_sums[..., -1], finite(variance))


@rule("sum")
def sum_(
    step: Step, x: Operand, dims: Dims = None, keepdim: bool = False, dtype: Any = None
) -> Operand:
    axes = reduced_axes(x, dims)
    dtype = dtype or (x.dtype if x.dtype.is_floating_point else torch.int64)

    def reduce(part: Estimate) -> Estimate:
        if dtype.is_floating_point:
            part = partly_common(part, axes) if x.history.narrowed else part
            return stored_as(sum_of(part, axes, x.history.whole, x.history.unit > UNIT), dtype)
        # Every near-tie may fall the same way, so their deviations add.
        doubts = None if part.exact else as_rows(part.dense_total(), axes).sqrt().sum(-1).square()
        return Estimate(as_rows(part.value, axes).sum(-1, dtype=dtype), doubts)

    return reduce_rows(
        step, x, axes, keepdim, dtype, reduce, summed=True, whole_numbers=x.history.whole
    )


@composite("mean")
def mean(x: Tensor, dims: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    wide = x if x.dtype.itemsize >= 4 else x.float()
    count = math.prod(x.shape[dim] for dim in dims) if dims and x.ndim else x.numel()
    return (wide.sum(dims, keepdim) / count).to(dtype or x.dtype)


@rule("cumsum")
def cumsum(step: Step, x: Operand, dim: int, dtype: Any = None) -> Any:
    dtype = dtype or x.dtype
    if not dtype.is_floating_point:
        return on_integers(step, x, dim)
    part, axes = step.read_all(x), reduced_axes(x, dim)
    part = partly_common(part, axes) if x.history.narrowed else part
    terms = part.value.double()
    value = terms.cumsum(dim)
    counts = (terms != 0).cumsum(dim, dtype=torch.float64)
    own = sum_variance(counts, (value * value).cummax(dim).values, (terms * terms).cumsum(dim))
    if x.history.whole:
        own = own * (terms.abs().cumsum(dim) > WHOLE_LIMIT)
    inherited = part.variance_in_sum(axes, counts)
    variance = add_all(
        [
            finite(own),
            None if inherited is None else inherited.cumsum(dim),
            *(shared.deviation.cumsum(dim).square() for shared in part.shared_along(axes)),
        ]
    )
    estimate = stored_as(Estimate(value, variance), dtype)
    return step.result(estimate, dtype, [x], summed=True, whole_numbers=x.history.whole)
