"""One operation of the reference, as a rule sees it: how it is counted, and how it yields."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from judge.budget.boxes import Shape, assemble, tiles, whole
from judge.budget.errors import TooMuchWork
from judge.budget.estimate import Estimate, History
from judge.budget.layout import Layout, Order
from judge.budget.operand import Compute, Deferred, Held, Operand, hold
from judge.budget.precision import unit_of
from judge.budget.ties import Ties
from judge.records.precision import Precision

MAX_DEPTH = 48
"""A longer chain of deferred results is a loop. It is held instead, which bounds the recursion."""

HELD_BLOCKS = 16
"""A convolution or a concatenation of up to so many blocks is held, since norms and pools read it
several times."""

LEAST_COST = 1000
"""What an operation counts at least, so that a long loop over single elements meets the limit."""


@dataclass
class OperationCount:
    limit: int | None
    count: int = 0
    names: set[str] = field(default_factory=set)

    def charge(self, operations: int) -> None:
        self.count += max(operations, LEAST_COST)
        if self.limit is not None and self.count > self.limit:
            raise TooMuchWork(f"the reference takes more than {self.limit:,} operations")


@dataclass(frozen=True)
class Step:
    name: str
    """Of the operation's plain form: `add` for `add_` and `add.out` too."""
    device: torch.device
    block: int
    """The most elements that are computed at once."""
    meter: OperationCount
    precision: Precision
    ties: Ties

    @property
    def native(self) -> Callable[..., Any]:
        """torch's own operation."""
        return getattr(torch.ops.aten, self.name)

    def scalar(self, value: float, dtype: torch.dtype = torch.float64) -> Tensor:
        return torch.full((), value, dtype=dtype, device=self.device)

    def produce(
        self,
        shape: Shape,
        dtype: torch.dtype,
        compute: Compute,
        operands: Sequence[Operand],
        *,
        cost: int | None = None,
        summed: bool = False,
        whole_numbers: bool = False,
    ) -> Operand:
        """A result that can be computed box by box: now if it is small, else when it is read."""
        size, box = math.prod(shape), whole(shape)
        self.meter.charge(size if cost is None else cost)
        depth = 1 + max((operand.source.depth for operand in operands), default=0)
        source: Held | Deferred
        if size > self.block and depth <= MAX_DEPTH:
            for operand in operands:
                operand.source.add_reader()
            source = Deferred(shape, compute, depth)
        else:
            estimate = assemble(box, ((part, compute(part, {})) for part in tiles(box, self.block)))
            source = hold(estimate, box, copy=any(o.source.writable for o in operands))
        history = _history(dtype, operands, summed, whole_numbers)
        return Operand(source, Layout.contiguous(shape), dtype, history)

    def read_all(
        self, operand: Operand, needed: Callable[[Estimate], Estimate] = lambda part: part
    ) -> Estimate:
        """For rules that need a whole operand at once. `needed` may drop what they do not use."""
        self.meter.charge(operand.numel)
        if isinstance(operand.source, Held):
            return operand.read_all()
        box = whole(operand.shape)
        parts = tiles(box, self.block)
        return assemble(box, ((part, needed(operand.read(part, {}))) for part in parts))

    def result(
        self,
        estimate: Estimate,
        dtype: torch.dtype,
        operands: Sequence[Operand] = (),
        *,
        summed: bool = False,
        whole_numbers: bool = False,
    ) -> Operand:
        """A result that has been computed whole."""
        shape = tuple(estimate.value.shape)
        source = hold(estimate, whole(shape), copy=any(o.source.writable for o in operands))
        history = _history(dtype, operands, summed, whole_numbers)
        return Operand(source, Layout.contiguous(shape), dtype, history)

    def in_order(self, x: Operand, order: Order) -> Operand:
        """The same elements, filling a source of their own with the dimensions in that order."""
        stored = replace(x, layout=x.layout.permute(order))
        if stored.layout.is_contiguous() and x.numel == math.prod(x.source.shape):
            if x.source.writable:
                x.source.add_reader()
            source = x.source
        else:
            source = self.produce(stored.shape, x.dtype, stored.read, [x]).source
        back = tuple(order.index(dim) for dim in range(x.ndim))
        return replace(x, source=source, layout=Layout.contiguous(stored.shape).permute(back))

    def given(self, tensor: Tensor) -> Operand:
        """A real tensor, which is exact."""
        value = tensor.detach().to(self.device)
        whole_numbers = False
        if value.is_floating_point() and value.numel() <= self.block:
            value = value.double()
            # 3² + 4² is 25 in every honest program, so no way may settle `< 25` as true.
            whole_numbers = self.ties.flipping and torch.equal(value, value.round())
        return self.result(Estimate(value), tensor.dtype, whole_numbers=whole_numbers)


def _history(
    dtype: torch.dtype, operands: Sequence[Operand], summed: bool, whole_numbers: bool
) -> History:
    before = History.of(operand.history for operand in operands)
    whole_numbers = whole_numbers or not (dtype.is_floating_point or dtype.is_complex)
    unit = max(before.unit, unit_of(dtype))
    return History(unit, before.summed or summed, whole_numbers, before.narrowed)
