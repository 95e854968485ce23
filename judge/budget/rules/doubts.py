"""How far integer arithmetic carries the doubt that a near-tie leaves in an operand."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.precision import JUMP
from judge.budget.ties import ANYTHING

_NO_STEEPER = {"add", "sub", "rsub", "neg", "abs", "maximum", "minimum", "clamp_min", "clamp_max"}
"""The result moves by no more than the operands do together."""


def integer_doubt(
    name: str, operands: Sequence[Any], dtype: torch.dtype, plain: bool
) -> Tensor | None:
    """The result's variance. `plain`: the operation has no options, such as `alpha`."""
    parts = [part for part in operands if isinstance(part, Estimate)]
    doubts = [(part.variance / JUMP).sqrt() for part in parts if part.variance is not None]
    if not doubts:
        return None
    steps = reduce(torch.add, doubts)
    if dtype == torch.bool:
        steps = torch.where(steps == ANYTHING, steps, steps.clamp(max=1))
    elif name == "mul":
        (a, moves_a), (b, moves_b) = map(_size_and_steps, operands)
        product = moves_a * b + a * moves_b + moves_a * moves_b
        steps = torch.where(steps == ANYTHING, steps, product)
    elif not (plain and name in _NO_STEEPER):
        steps = steps.masked_fill(steps > 0, ANYTHING)
    return steps.square() * JUMP


def _size_and_steps(operand: Any) -> tuple[Any, Any]:
    if not isinstance(operand, Estimate):
        return abs(operand), 0
    return operand.value.double().abs(), (operand.dense_total() / JUMP).sqrt()
