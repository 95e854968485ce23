"""Where a view's elements lie in its source. Every kind of view is a shape, strides and offset."""

import math
from dataclasses import dataclass

from torch import Tensor

from judge.budget.boxes import Box, Shape, contiguous_strides, extent
from judge.budget.estimate import Axes

Order = tuple[int, ...]
"""Dimensions, from the outermost in memory to the innermost."""


@dataclass(frozen=True)
class Layout:
    shape: Shape
    strides: Shape
    offset: int = 0

    @staticmethod
    def of(tensor: Tensor) -> "Layout":
        return Layout(tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset()))

    @staticmethod
    def contiguous(shape: Shape) -> "Layout":
        return Layout(shape, contiguous_strides(shape))

    def moves(self, dim: int) -> bool:
        return self.shape[dim] > 1 and self.strides[dim] > 0

    def is_contiguous(self) -> bool:
        steps = zip(self.shape, self.strides, contiguous_strides(self.shape), strict=True)
        return all(size == 1 or stride == packed for size, stride, packed in steps)

    def lies_in(self, source: Shape) -> bool:
        reach = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        return self.offset >= 0 and self.offset + reach < math.prod(source)

    def order(self) -> Order:
        return tuple(sorted(range(len(self.shape)), key=lambda dim: -self.strides[dim]))

    def permute(self, order: Order) -> "Layout":
        shape, strides = (tuple(each[dim] for dim in order) for each in (self.shape, self.strides))
        return Layout(shape, strides, self.offset)

    def part(self, box: Box) -> "Layout":
        skipped = sum(span.start * stride for span, stride in zip(box, self.strides, strict=True))
        return Layout(extent(box), self.strides, self.offset + skipped)

    def expand(self, shape: Shape) -> "Layout":
        own = (stride * (size > 1) for size, stride in zip(self.shape, self.strides, strict=True))
        return Layout(shape, (0,) * (len(shape) - len(self.shape)) + tuple(own), self.offset)

    def split(self, dim: int, row: int) -> "Layout":
        """The same elements, with one dimension as two."""
        size, stride = self.shape[dim], self.strides[dim]
        shape = (*self.shape[:dim], size // row, row, *self.shape[dim + 1 :])
        return Layout(shape, (*self.strides[:dim], stride * row, *self.strides[dim:]), self.offset)

    def carve(self, tensor: Tensor) -> Tensor:
        """This view of a contiguous tensor."""
        offset = tensor.storage_offset() + self.offset
        return tensor.as_strided(self.shape, self.strides, offset)

    def source_axes(self, source: Shape) -> dict[int, int]:
        """For each axis that moves, the axis of the source along which its first step goes."""
        packed = contiguous_strides(source)
        outermost_first = [axis for axis in range(-len(source), 0) if source[axis] > 1]
        return {
            axis: next(a for a in outermost_first if packed[a] <= self.strides[axis])
            for axis in range(-len(self.shape), 0)
            if self.moves(axis) and outermost_first
        }

    def rename(self, axes: Axes, source: Shape) -> Axes:
        return frozenset(own for own, its in self.source_axes(source).items() if its in axes)


@dataclass(frozen=True)
class Placement:
    """A view that lies straight in its source: each axis steps along one axis of the source."""

    box: Box
    """The smallest box of the source that holds the view."""
    steps: dict[int, tuple[int, int]]
    """For each axis that moves: the source's axis, and the step along it."""
    shape: Shape

    def carve(self, tensor: Tensor) -> Tensor:
        """The view, out of a tensor that holds the box in any layout."""
        full = tensor.expand(extent(self.box))
        strides = [0] * len(self.shape)
        for axis, (along, step) in self.steps.items():
            strides[axis] = full.stride(along) * step
        return full.as_strided(self.shape, strides)


@dataclass(frozen=True)
class Cut:
    """A view that runs over the end of a row of its source: it must be read in runs."""

    axis: int
    first: int
    """Its elements before the end of the row."""
    row: int
    """Its elements in a whole row."""


def place(layout: Layout, source: Shape) -> Placement | Cut:
    packed = contiguous_strides(source)
    first = [layout.offset // stride % size for stride, size in zip(packed, source, strict=True)]
    last, steps = list(first), {}
    finest_first = sorted(layout.source_axes(source).items(), key=lambda a: layout.strides[a[0]])
    for axis, along in finest_first:
        step, askew = divmod(layout.strides[axis], packed[along])
        if askew:
            return Cut(axis, 1, 1)
        fitting = (source[along] - 1 - last[along]) // step + 1
        if layout.shape[axis] > fitting:
            return Cut(axis, fitting, max(1, source[along] // step))
        last[along] += step * (layout.shape[axis] - 1)
        steps[axis] = (along, step)
    box = tuple(range(low, high + 1) for low, high in zip(first, last, strict=True))
    return Placement(box, steps, layout.shape)
