"""Maxima, minima and orderings. Their values are safe near a tie; their positions are not."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.operand import Operand
from judge.budget.precision import DEVIATIONS, JUMP
from judge.budget.rules.reduction import Dims, as_rows, reduce_rows, reduced_axes
from judge.budget.rules.table import composite, rule
from judge.budget.step import Step


def _contenders(rows: Tensor, variance: Tensor, largest: bool) -> Tensor:
    """The elements that some honest program could find to be the extreme."""
    signed, reach = rows.double() * (1 if largest else -1), variance.sqrt() * DEVIATIONS
    return signed + reach >= (signed - reach).amax(-1, keepdim=True)


def extreme(
    largest: bool, step: Step, x: Operand, dims: Dims = None, keepdim: bool = False
) -> Operand:
    """It has the error of whichever contender wins."""
    axes = reduced_axes(x, dims)

    def reduce(part: Estimate) -> Estimate:
        rows = as_rows(part.value, axes)
        value = rows.amax(-1) if largest else rows.amin(-1)
        if part.exact:
            return Estimate(value)
        variance = as_rows(part.dense_total(), axes)
        return Estimate(value, (variance * _contenders(rows, variance, largest)).amax(-1))

    return reduce_rows(step, x, axes, keepdim, x.dtype, reduce, whole_numbers=x.history.whole)


def position(
    largest: bool, step: Step, x: Operand, dim: int | None = None, keepdim: bool = False
) -> Operand:
    """Among exactly known equals the first wins, as torch documents."""
    axes = reduced_axes(x, dim)

    def reduce(part: Estimate) -> Estimate:
        rows = as_rows(part.value, axes)
        rows = rows.byte() if rows.dtype == torch.bool else rows
        value = rows.argmax(-1) if largest else rows.argmin(-1)
        if part.exact:
            return Estimate(value)
        variance = as_rows(part.dense_total(), axes)
        contenders = _contenders(rows, variance, largest)
        open_ = (contenders.sum(-1) > 1) & ((variance * contenders).amax(-1) > 0)
        return Estimate(value, open_.double() * JUMP)

    return reduce_rows(step, x, axes, keepdim, torch.int64, reduce)


def _with_position(
    largest: bool, step: Step, x: Operand, dim: int | None = None, keepdim: bool = False
) -> Any:
    value = extreme(largest, step, x, dim, keepdim)
    return value if dim is None else (value, position(largest, step, x, dim, keepdim))


for _name, _largest in (("max", True), ("min", False)):
    rule(f"a{_name}")(partial(extreme, _largest))
    rule(f"arg{_name}")(partial(position, _largest))
    rule(_name)(partial(_with_position, _largest))


def quantifier(
    every: bool, step: Step, x: Operand, dims: Dims = None, keepdim: bool = False
) -> Operand:
    """`any` and `all`: one element that is beyond doubt can settle the answer."""
    axes = reduced_axes(x, dims)

    def reduce(part: Estimate) -> Estimate:
        settling = as_rows((part.value == 0) if every else (part.value != 0), axes)
        value = settling.any(-1) != every
        if part.exact:
            return Estimate(value)
        unsure = as_rows(part.dense_total() > 0, axes)
        return Estimate(value, (unsure.any(-1) & ~(settling & ~unsure).any(-1)).double() * JUMP)

    return reduce_rows(step, x, axes, keepdim, torch.bool, reduce)


rule("any")(partial(quantifier, False))
rule("all")(partial(quantifier, True))


@composite("any")
def any_non_zero(x: Tensor, *args: Any) -> Any:
    return torch.ops.aten.any(x != 0, *args) if x.is_floating_point() else NotImplemented


@composite("all")
def all_non_zero(x: Tensor, *args: Any) -> Any:
    return torch.ops.aten.all(x != 0, *args) if x.is_floating_point() else NotImplemented


@rule("sort")
def sort(
    step: Step, x: Operand, dim: int = -1, descending: bool = False, stable: bool | None = False
) -> tuple[Operand, Operand]:
    """The order of equal elements is open unless the sort is stable."""
    part = step.read_all(x)
    rows = part.value.movedim(dim, -1)
    value, order = rows.sort(dim=-1, descending=descending, stable=True)
    variance = part.dense_total().movedim(dim, -1).gather(-1, order)
    reach = variance.sqrt() * DEVIATIONS
    near = value.double().diff().abs() < reach[..., 1:] + reach[..., :-1]
    if not stable:
        near |= value[..., 1:] == value[..., :-1]
    before, after = torch.constant_pad_nd(near, (1, 0)), torch.constant_pad_nd(near, (0, 1))
    swapped = torch.maximum(variance.roll(1, -1) * before, variance.roll(-1, -1) * after)
    values = Estimate(value, None if part.exact else torch.maximum(variance, swapped))
    positions = Estimate(order, (before | after).double() * JUMP)
    return (
        step.result(values.map(lambda t: t.movedim(-1, dim)), x.dtype, [x]),
        step.result(positions.map(lambda t: t.movedim(-1, dim)), torch.int64),
    )


@composite("sort")
def sort_one(x: Tensor, *args: Any, **kwargs: Any) -> Any:
    return NotImplemented if x.ndim else (x, torch.zeros((), dtype=torch.int64))


@composite("topk")
def topk(
    x: Tensor, k: int, dim: int = -1, largest: bool = True, ordered: bool = True
) -> tuple[Tensor, Tensor]:
    values, order = x.sort(dim, descending=largest)
    return (values.narrow(dim, 0, k), order.narrow(dim, 0, k)) if x.ndim else (values, order)


@composite("searchsorted")
def searchsorted(
    ordered: Tensor, wanted: Any, out_int32: bool = False, right: bool = False, side: Any = None
) -> Tensor:
    """Counts the elements that come before, so a near-tie leaves the count in doubt."""
    if isinstance(wanted, Tensor):
        wanted = wanted.unsqueeze(-1)
        ordered = ordered.unsqueeze(-2) if ordered.ndim > 1 else ordered
    before = ordered <= wanted if right or side == "right" else ordered < wanted
    return before.sum(-1, dtype=torch.int32 if out_int32 else torch.int64)
