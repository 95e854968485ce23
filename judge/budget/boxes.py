"""Rectangular parts of a tensor: cutting a shape into them, and joining their estimates."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence

from judge.budget.estimate import Estimate

Shape = tuple[int, ...]
Box = tuple[range, ...]


def whole(shape: Sequence[int]) -> Box:
    return tuple(map(range, shape))


def extent(box: Box) -> Shape:
    return tuple(map(len, box))


def contiguous_strides(shape: Sequence[int]) -> Shape:
    return tuple(math.prod(max(size, 1) for size in shape[dim + 1 :]) for dim in range(len(shape)))


def broadcast(shapes: Iterable[Shape]) -> Shape:
    """Not torch.broadcast_shapes, which imports sympy."""
    shapes = list(shapes)
    result = []
    for sizes in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        if len(larger := set(sizes) - {1}) > 1:
            raise RuntimeError(f"the shapes {', '.join(map(str, shapes))} do not broadcast")
        result.append(larger.pop() if larger else 1)
    return tuple(reversed(result))


def runs(span: range, length: int) -> list[range]:
    length = max(length, 1)
    return [span[start : start + length] for start in range(0, len(span), length)] or [span]


def tiles(box: Box, limit: int, unsplit: Collection[int] = ()) -> Iterator[Box]:
    """Covers a box with boxes of at most `limit` elements, splitting the leading dimensions first.

    The `unsplit` axes (counted from the last) stay whole, even where that passes the limit.
    """
    room = limit // max(1, math.prod(len(box[axis]) for axis in unsplit))
    parts = []
    for axis in range(-1, -len(box) - 1, -1):
        if axis in unsplit:
            parts.append([box[axis]])
        else:
            parts.append(runs(box[axis], room))
            room //= max(1, len(box[axis]))
    return itertools.product(*reversed(parts))


def slices(box: Box) -> tuple[slice, ...]:
    return tuple(slice(span.start, span.stop) for span in box)


def within(part: Box, box: Box) -> tuple[slice, ...]:
    """The index of `part` in a tensor that holds `box`."""
    return tuple(slice(p.start - b.start, p.stop - b.start) for p, b in zip(part, box, strict=True))


def assemble(box: Box, pieces: Iterable[tuple[Box, Estimate]]) -> Estimate:
    """Joins estimates, all of one structure, that cover a box."""
    joined = None
    for part, piece in pieces:
        if part == box:
            return piece
        if joined is None:
            joined = piece.map(lambda tensor: tensor.new_empty(extent(box)))
        for target, source in zip(joined.tensors(), piece.tensors(), strict=True):
            target[within(part, box)] = source
    assert joined is not None, "every box has at least one tile"
    return joined
