"""Sums, means and running sums, in any order."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Axes, Estimate, add_all
from judge.budget.operand import Operand
from judge.budget.precision import UNIT, sample_points
from judge.budget.rules.drift import (
    LONG,
    Drift,
    Partials,
    barely_rounded,
    grain,
    in_chunks,
    in_segments,
    is_exact,
    read_drift,
    rounded_sum,
)
from judge.budget.rules.elementwise import stored_as
from judge.budget.rules.integers import on_integers
from judge.budget.rules.narrow import partly_common
from judge.budget.rules.reduction import Dims, as_rows, reduce_rows, reduced_axes, scan_rows
from judge.budget.rules.repeats import with_near_neighbours
from judge.budget.rules.table import composite, rule
from judge.budget.step import Step


def count_terms(rows: Tensor, axis: int = -1) -> Tensor:
    """Adding a zero does not round."""
    return (rows != 0).sum(axis, keepdim=True, dtype=torch.float64)


def sum_of(part: Estimate, axes: Axes, whole: bool = False, narrow: bool = False) -> Estimate:
    rows = as_rows(part.value, axes).double()
    partial_sums = in_segments(rows, -1, sample_points(rows.shape[-1])).sum(-1).cumsum(-1)
    value, peak = partial_sums[..., -1], (partial_sums * partial_sums).amax(-1)
    counted = [(count_terms(run).squeeze(-1), (run * run).sum(-1)) for run in in_chunks(rows, -1)]
    terms, squares = (functools.reduce(torch.add, each) for each in zip(*counted, strict=True))
    partials = Partials(terms, peak, squares)
    if narrow and len(axes) == 1:
        part = with_near_neighbours(part, min(axes))
    each = part.variance_in_sum(axes, rows.shape[-1])
    common = (s.deviation.sum(tuple(s.axes & axes), keepdim=True) for s in part.shared_along(axes))
    inherited = add_all(
        None if variance is None else as_rows(variance, axes).sum(-1)
        for variance in (each, *(deviation * deviation for deviation in common))
    )
    exact = barely_rounded(inherited, partials) | whole
    if rows.numel() and exact.any():
        finest = torch.stack([grain(run).amin(-1) for run in in_chunks(rows, -1)]).amin(0)
        exact &= is_exact(finest, value, torch.linalg.vector_norm(rows, 1, -1))
    return rounded_sum(value, inherited, partials, exact, read_drift(rows, partials))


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
    axes = reduced_axes(x, dim)

    def scan(part: Estimate) -> Estimate:
        part = partly_common(part, axes) if x.history.narrowed else part
        return stored_as(_running_sum(part, axes, dim, x.history.whole), dtype)

    return scan_rows(step, x, dim, dtype, scan, summed=True, whole_numbers=x.history.whole)


def _running_sum(part: Estimate, axes: Axes, dim: int, whole: bool) -> Estimate:
    terms = part.value.double()
    value = terms.cumsum(dim)
    counts = (terms != 0).cumsum(dim, dtype=torch.float64)
    partials = Partials(counts, (value * value).cummax(dim).values, (terms * terms).cumsum(dim))
    each = part.variance_in_sum(axes, counts)
    inherited = add_all(
        [
            None if each is None else each.cumsum(dim),
            *(shared.deviation.cumsum(dim).square() for shared in part.shared_along(axes)),
        ]
    )
    exact = barely_rounded(inherited, partials) | whole
    if exact.any():
        exact &= is_exact(grain(terms).cummin(dim).values, value, terms.abs().cumsum(dim))
    return rounded_sum(value, inherited, partials, exact, _running_drift(terms, partials, dim))


def _running_drift(terms: Tensor, partials: Partials, dim: int) -> Drift:
    """Reads the whole, its first half, its first quarter and so on. Each serves the sums in its
    own second half."""
    rows = terms.movedim(dim, -1)
    if not terms.ndim or (length := rows.shape[-1]) <= LONG:
        return Drift.unread(rows)
    drifts = rows.new_full((2, *rows.shape), math.inf)
    while length > LONG:
        sizes = (partials.terms, partials.peak_squared, partials.squares)
        read = read_drift(rows[..., :length], Partials(*(s.select(dim, length - 1) for s in sizes)))
        drifts[..., length // 2 : length] = torch.stack(read).unsqueeze(-1)
        length //= 2
    return Drift(*(drift.movedim(-1, dim) for drift in drifts))
