"""What a rule reads: a view of a result that is either held in memory or computed on demand."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from judge.budget.boxes import Box, Shape, assemble, extent, runs, whole
from judge.budget.errors import NearTie
from judge.budget.estimate import Estimate, History
from judge.budget.layout import Cut, Layout, place

Memo = dict[tuple["Deferred", Box], Estimate]
"""The parts already computed for one block, so that a result used twice is computed once."""

Compute = Callable[[Box, Memo], Estimate]

_WIDER = 1.25
"""How much more than a view may be computed along one axis, to read it in one piece."""


@dataclass(eq=False)
class Held:
    """Contiguous tensors of one shape. A large input stays in its own type until it is read."""

    estimate: Estimate
    writable: bool = False
    """Whether nothing else refers to these tensors, so that a write need not copy them first."""
    depth = 0

    @property
    def shape(self) -> Shape:
        return tuple(self.estimate.value.shape)

    def read(self, layout: Layout, memo: Memo) -> Estimate:
        part = self.estimate.map(layout.carve)
        value = widened(part.value)
        return part if value is part.value else replace(part, value=value)

    def add_reader(self) -> None:
        self.writable = False


@dataclass(eq=False)
class Deferred:
    """A result too large to hold, as the way to compute any box of it."""

    shape: Shape
    compute: Compute
    depth: int
    """The length of the longest chain of deferred results that ends here."""
    readers: int = 0
    writable = False

    def read(self, layout: Layout, memo: Memo) -> Estimate:
        if 0 in layout.shape:
            corner = self.compute(whole((1,) * len(self.shape)), memo)
            return corner.map(lambda tensor: tensor.new_empty(layout.shape))
        placement = place(layout, self.shape)
        if isinstance(placement, Cut):
            return self._read_in_runs(layout, placement, memo)
        key = (self, placement.box)
        estimate = memo.get(key) or self.compute(placement.box, memo)
        if self.readers > 1:
            memo[key] = estimate
        return estimate.map(placement.carve)

    def _read_in_runs(self, layout: Layout, cut: Cut, memo: Memo) -> Estimate:
        """The end of a row, then whole rows as two axes, then the start of a row."""
        box, dim = whole(layout.shape), cut.axis % len(layout.shape)
        span, lead = box[dim], cut.row - cut.first
        # A few elements more make whole rows. Runs would multiply with each axis that is cut.
        around = range(-lead, len(span) + -(lead + len(span)) % cut.row)
        wider = layout.part((*box[:dim], around, *box[dim + 1 :]))
        near = lead >= 0 and len(around) <= _WIDER * len(span)
        if cut.row > 1 and near and wider.lies_in(self.shape):
            rows = self.read(wider.split(dim, cut.row), memo)
            return rows.map(lambda t: t.flatten(dim, dim + 1).narrow(dim, lead, len(span)))
        start = cut.first % cut.row
        end = len(span) - (len(span) - start) % cut.row
        spans = [each for each in (span[:start], span[start:end], span[end:]) if each]
        parts = [
            (*box[:dim], each, *box[dim + 1 :])
            for each in (spans if len(spans) > 1 else runs(span, cut.first))
        ]
        return assemble(box, ((part, self.read(layout.part(part), memo)) for part in parts))

    def add_reader(self) -> None:
        self.readers += 1


@dataclass(frozen=True)
class Operand:
    source: Held | Deferred
    layout: Layout
    dtype: torch.dtype
    """The type that the reference sees."""
    history: History

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    def expand(self, shape: Shape) -> "Operand":
        return replace(self, layout=self.layout.expand(shape))

    def read(self, box: Box, memo: Memo) -> Estimate:
        """Every tensor of the answer has the box's shape."""
        part = self.source.read(self.layout.part(box), memo)
        if not part.shared and not part.repeats:
            return part
        return part.map(lambda same: same, lambda axes: self.layout.rename(axes, self.source.shape))

    def read_unexpanded(self, box: Box, memo: Memo) -> Estimate:
        """Reads just one element along each axis that only repeats it."""
        spans = (span if self.layout.moves(dim) else span[:1] for dim, span in enumerate(box))
        return self.read(tuple(spans), memo)

    def read_all(self) -> Estimate:
        return self.read(whole(self.shape), {})


def widened(value: Tensor) -> Tensor:
    if value.is_complex():
        return value.to(torch.complex128)
    return value.double() if value.is_floating_point() else value


def hold(estimate: Estimate, box: Box, copy: bool = False) -> Held:
    def packed(tensor: Tensor) -> Tensor:
        full = tensor if tensor.shape == extent(box) else tensor.expand(extent(box))
        return full.clone(memory_format=torch.contiguous_format) if copy else full.contiguous()

    return Held(estimate.map(packed))


def decided(estimate: Estimate, what: str) -> Tensor:
    """The value of an integer or a boolean, unless a near-tie leaves it open."""
    total = estimate.total()
    if total is not None and total.any():
        raise NearTie(what)
    return estimate.value
