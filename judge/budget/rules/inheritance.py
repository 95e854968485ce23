"""How an operand's error reaches a result whose formula uses that operand more than once.

Each use would count as an error of its own. That is too much where the uses cancel and too little
where they agree, by a factor that a deep network raises to the power of its depth.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from judge.budget.boxes import Box
from judge.budget.estimate import Estimate
from judge.budget.operand import Memo, Operand
from judge.budget.precision import finite
from judge.budget.rules.elementwise import Local, propagate, read_broadcast
from judge.budget.rules.table import rule
from judge.budget.step import Step


def _combined(step: Step, change: Callable[..., Estimate], *operands: Operand) -> Operand:
    """Of the first operand's shape and type."""
    shape, dtype = operands[0].shape, operands[0].dtype

    def compute(box: Box, memo: Memo) -> Estimate:
        return change(*(read_broadcast(each.expand(shape), box, memo) for each in operands))

    return step.produce(shape, dtype, compute, operands, cost=0)


@rule("without_error")
def without_error(step: Step, x: Operand) -> Operand:
    return _combined(step, lambda part: Estimate(part.value), x)


@rule("with_error_of")
def with_error_of(step: Step, y: Operand, x: Operand, f: Callable[[Tensor], Tensor]) -> Operand:
    """y is f of the exact x. The steeper chord over x's reach is a slope even at a kink."""

    def change(own: Estimate, part: Estimate) -> Estimate:
        if part.exact:
            return own
        reach = part.reach()
        ahead, behind = f(part.value + reach) - own.value, own.value - f(part.value - reach)
        slope = torch.where(ahead.abs() > behind.abs(), ahead, behind) / reach
        return propagate(Local(own.value, (1.0, finite(slope))), (own, part))

    return _combined(step, change, y, x)


@rule("independent")
def independent(step: Step, x: Operand) -> Operand:
    """For a norm's statistics: an error that the elements have in common, the norm takes out."""
    return _combined(step, lambda part: Estimate(part.value, part.total()), x)


@rule("less_leverage")
def less_leverage(step: Step, x: Operand, mean: Operand, scale: Operand) -> Operand:
    """An element of n that standardises to y pulls the mean and the deviation along with its own
    error, so that only 1 − (1 + y²)/n of that error is left."""
    count = x.numel / max(mean.numel, 1)

    def change(part: Estimate, centre: Estimate, factor: Estimate) -> Estimate:
        if part.exact:
            return part
        leverage = ((part.value - centre.value) * factor.value).square_().add_(1).div_(count)
        return propagate(Local(part.value, (1 - leverage,)), (part,))

    return _combined(step, change, x, mean, scale)
