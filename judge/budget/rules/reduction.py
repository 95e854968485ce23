"""What all reductions share: whole rows are read, a block of them at a time."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from judge.budget.boxes import Box, assemble, extent, tiles, within
from judge.budget.estimate import Axes, Estimate, axes_of
from judge.budget.operand import Held, Memo, Operand
from judge.budget.step import Step

Dims = int | Sequence[int] | None

_BLOCKS_AT_ONCE = 32
"""Of one row. Each step that leads to it takes as much memory again, so a longer one is joined."""


def reduced_axes(x: Operand, dims: Dims) -> Axes:
    """No dimensions means all of them."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    if any(not -max(x.ndim, 1) <= dim < max(x.ndim, 1) for dim in listed):
        raise IndexError(f"dimension {dims} is out of range for the shape {x.shape}")
    return axes_of(listed, x.ndim)


def as_rows(tensor: Tensor, axes: Axes) -> Tensor:
    """Moves the axes to the end, as one."""
    if not axes:
        return tensor.unsqueeze(-1)
    ends = tuple(range(-len(axes), 0))
    return tensor.movedim(tuple(sorted(axes)), ends).flatten(-len(axes))


def reduce_rows(
    step: Step,
    x: Operand,
    axes: Axes,
    keepdim: bool,
    dtype: torch.dtype,
    reduce: Callable[[Estimate], Estimate],
    **history: bool,
) -> Operand:
    """`reduce` gets a part of `x` that is whole along the axes, and drops them."""
    return reduce_boxes(step, x, axes, keepdim, dtype, lambda part, _: reduce(part), **history)


def reduce_boxes(
    step: Step,
    x: Operand,
    axes: Axes,
    keepdim: bool,
    dtype: torch.dtype,
    reduce: Callable[[Estimate, Box], Estimate],
    *,
    summed: bool = False,
    whole_numbers: bool = False,
) -> Operand:
    """As `reduce_rows`, but `reduce` is also told where its part lies along the other axes."""
    every = range(-x.ndim, 0)
    kept = [axis for axis in every if axis not in axes]
    shape = tuple(1 if a in axes else x.shape[a] for a in every if keepdim or a in kept)

    def compute(box: Box, memo: Memo) -> Estimate:
        outer = tuple(box[axis] for axis in kept) if keepdim else box
        spans = dict(zip(kept, outer, strict=True))
        rows = tuple(spans.get(axis, range(x.shape[axis])) for axis in every)
        places = ((part, tuple(part[a] for a in kept)) for part in tiles(rows, step.block, axes))
        pieces = ((place, reduce(_read_rows(step, x, part), place)) for part, place in places)
        result = assemble(outer, pieces)
        sizes = tuple(map(len, outer))
        return result.map(lambda tensor: tensor.expand(sizes).reshape(tuple(map(len, box))))

    return step.produce(
        shape, dtype, compute, [x], cost=x.numel, summed=summed, whole_numbers=whole_numbers
    )


def _read_rows(step: Step, x: Operand, rows: Box) -> Estimate:
    if isinstance(x.source, Held) or math.prod(extent(rows)) <= _BLOCKS_AT_ONCE * step.block:
        return x.read(rows, {})
    return assemble(rows, ((part, x.read(part, {})) for part in tiles(rows, step.block)))


def scan_rows(
    step: Step,
    x: Operand,
    dim: int,
    dtype: torch.dtype,
    scan: Callable[[Estimate], Estimate],
    *,
    summed: bool = False,
    whole_numbers: bool = False,
) -> Operand:
    """`scan` gets a part of `x` that is whole along `dim`, and keeps its shape.

    Only along the last dimension does a box hold whole rows, and not need all the others' too.
    """
    history = {"summed": summed, "whole_numbers": whole_numbers}
    if x.numel <= step.block or reduced_axes(x, dim) != {-1} or x.shape[-1] > step.block:
        return step.result(scan(step.read_all(x)), dtype, [x], **history)

    def compute(box: Box, memo: Memo) -> Estimate:
        rows = (*box[:-1], range(x.shape[-1]))
        pieces = ((part, scan(x.read(part, {}))) for part in tiles(rows, step.block, [-1]))
        return assemble(rows, pieces).map(lambda t: t.expand(extent(rows))[within(box, rows)])

    return step.produce(x.shape, dtype, compute, [x], cost=x.numel, **history)
