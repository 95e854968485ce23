"""Maxima and minima. Their values are safe near a tie; their positions are not."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.boxes import Box, slices
from judge.budget.estimate import Estimate
from judge.budget.operand import Operand
from judge.budget.precision import DEVIATIONS, JUMP
from judge.budget.rules.reduction import Dims, as_rows, reduce_boxes, reduce_rows, reduced_axes
from judge.budget.rules.table import composite, rule
from judge.budget.step import Step
from judge.budget.ties import ANYTHING, CONTESTED, Choice, Decision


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
        contenders = _contenders(rows, variance, largest)
        worst = (variance * contenders).amax(-1)
        return Estimate(value, torch.where(contenders.sum(-1) > 1, worst * CONTESTED, worst))

    return reduce_rows(step, x, axes, keepdim, x.dtype, reduce, whole_numbers=x.history.whole)


def position(
    largest: bool, step: Step, x: Operand, dim: int | None = None, keepdim: bool = False
) -> Operand:
    """Among exactly known equals the first wins, as torch documents."""
    axes, decision = reduced_axes(x, dim), Decision(step.ties)
    leading = tuple(size for axis, size in enumerate(x.shape, -x.ndim) if axis not in axes)

    def read_choice(exact: Tensor, got: Tensor) -> Choice | None:
        if exact.numel() != result.numel:
            return None
        holds = torch.equal(step.read_all(result).value.flatten(), exact.flatten())
        return Choice(got.reshape(*leading, 1)) if holds else None

    choice = step.ties.enter_ranking(read_choice)

    def reduce(part: Estimate, box: Box) -> Estimate:
        rows = as_rows(part.value, axes)
        rows = rows.byte() if rows.dtype == torch.bool else rows
        value = rows.argmax(-1, keepdim=True) if largest else rows.argmin(-1, keepdim=True)
        if part.exact:
            return Estimate(value[..., 0])
        variance = as_rows(part.dense_total(), axes)
        contenders = _contenders(rows, variance, largest)
        uncertain = (contenders & (variance > 0)).any(-1, keepdim=True)
        rivals = (contenders & uncertain).scatter_(-1, value, False)
        if not step.ties.settled:
            doubt = torch.zeros_like(value, dtype=torch.float64)
            return Estimate(value[..., 0], doubt[..., 0].masked_fill_(rivals.any(-1), ANYTHING))
        if choice and choice.positions.shape[:-1] == leading:
            other = choice.positions[slices(box)].clamp(0, rows.shape[-1] - 1)
            taken = rivals.gather(-1, other)
        else:
            count = rivals.sum(-1, keepdim=True)
            taken = decision.flipped(count > 0)
            other = (rivals.cumsum(-1) < decision.rival(count)).sum(-1, keepdim=True)
        return Estimate(torch.where(taken, other, value)[..., 0])

    result = reduce_boxes(step, x, axes, keepdim, torch.int64, reduce)
    return result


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
