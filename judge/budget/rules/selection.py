"""Comparing and choosing. Nothing rounds here, but a near-tie may go either way."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.operand import Operand
from judge.budget.precision import JUMP
from judge.budget.rules.elementwise import Constants, Local, apply, elementwise
from judge.budget.rules.table import F, composite, rule
from judge.budget.step import Step
from judge.budget.ties import SAME_REACH, Decision, bounded

choosing = partial(elementwise, constants=Constants.ROUNDED, whole=True)


def deciding(*names: str, operands: int = 1) -> Callable[[F], F]:
    """As `choosing`, for a formula that may meet ties. It takes a Decision first."""

    def enter(formula: F) -> F:
        def decide(step: Step, *args: Any, **kwargs: Any) -> Operand:
            own = partial(formula, Decision(step.ties))
            return apply(own, operands, Constants.ROUNDED, True, step, *args, **kwargs)

        rule(*names)(decide)
        return formula

    return enter


def either(decision: Decision, value: Tensor, other: Tensor, tied: Tensor, steps: Any = 1) -> Local:
    """`value`, or where it is tied perhaps `other`, which is at most `steps` from it."""
    if decision.ties.settled:
        return Local(torch.where(decision.flipped(tied), other, value))
    return Local(value, variance=(tied.double() * steps).square_() * JUMP)


def comparison(
    test: Callable[[Tensor, Tensor], Tensor], decision: Decision, a: Estimate, b: Estimate
) -> Local:
    value = test(a.value, b.value)
    if a.exact and b.exact:
        return Local(value)
    gap, one, other = (a.value.double() - b.value.double()).abs(), a.reach(), b.reach()
    # With the same value and the same error it is one number, as in x == x.max().
    slack = SAME_REACH * one
    itself = (gap == 0) & (one - other <= slack) & (other - one <= slack)
    return either(decision, value, ~value, (gap < one + other) & ~itself)


for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    deciding(_name, operands=2)(partial(comparison, getattr(operator, _name)))


@composite("eq")
def equals_itself(a: Tensor, b: Any) -> Any:
    """torch's isfinite asks this, and it is no near-tie."""
    return ~a.isnan() if a is b else NotImplemented


@composite("ne")
def differs_from_itself(a: Tensor, b: Any) -> Any:
    return a.isnan() if a is b else NotImplemented


@choosing("isnan")
def isnan(x: Estimate) -> Local:
    return Local(x.value.isnan())


@choosing("isinf")
def isinf(x: Estimate) -> Local:
    return Local(x.value.isinf())


@choosing("where", operands=3)
def where(condition: Estimate, a: Estimate, b: Estimate) -> Local:
    """A condition in doubt moves the result by the gap between the two choices."""
    chosen, first, second = condition.value, a.value.double(), b.value.double()
    value = torch.where(chosen, first, second)
    if condition.exact:
        return Local(value, (None, chosen, lambda: ~chosen))
    bounded(condition.variance)
    tied = condition.dense_total() > 0
    return Local(value, (lambda: first - second, chosen | tied, ~chosen | tied))


@composite("masked_fill")
def masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    return torch.where(
        mask, value.to(x.dtype) if torch.is_tensor(value) else x.new_full((), value), x
    )


def _winner(value: Tensor, a: Estimate, b: Estimate) -> Local:
    """The result has the error of whichever operand could be the one chosen."""

    def could_win(part: Estimate) -> Tensor:
        return (part.value - value).abs() <= a.reach() + b.reach()

    return Local(value, (partial(could_win, a), partial(could_win, b)))


@choosing("maximum", "clamp_min", operands=2)
def maximum(a: Estimate, b: Estimate) -> Local:
    return _winner(torch.maximum(a.value, b.value), a, b)


@choosing("minimum", "clamp_max", operands=2)
def minimum(a: Estimate, b: Estimate) -> Local:
    return _winner(torch.minimum(a.value, b.value), a, b)


@composite("clamp")
def clamp(x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    def bound(limit: Any) -> Any:
        promotes = isinstance(limit, float) and not x.is_floating_point()
        return x.new_full((), limit, dtype=torch.float32) if promotes else limit

    x = x if low is None else x.clamp_min(bound(low))
    return x if high is None else x.clamp_max(bound(high))


@choosing("abs")
def absolute(x: Estimate) -> Local:
    return Local(x.value.abs(), (lambda: torch.ones_like(x.value).copysign(x.value),))


def staircase(function: Callable[[Tensor], Tensor], decision: Decision, x: Estimate) -> Local:
    value = function(x.value)
    if x.exact:
        return Local(value)
    low, high = function(x.value - x.reach()), function(x.value + x.reach())
    span = (high - low).nan_to_num_(0, 0, 0)
    decision.ties.vague |= bool(span.any())
    if decision.ties.settled and (span > 1).any():
        decision.ties.crowd()
    steps = torch.maximum(high - value, value - low).nan_to_num_(0, 0, 0)
    return either(decision, value, torch.where(high == value, low, high), span > 0, steps)


for _name in ("floor", "ceil", "trunc", "round"):
    deciding(_name)(partial(staircase, getattr(torch, _name)))


@deciding("sign", "sgn")
def sign(decision: Decision, x: Estimate) -> Local:
    """Near zero it has three sides, of which the ways try two."""
    value = x.value.sign()
    if x.exact:
        return Local(value)
    tied = x.value.abs() < x.reach()
    if decision.ties.settled and tied.any():
        decision.ties.crowd()
    return either(decision, value, torch.where(value == 0, 1, -value), tied, 2)


def _positions(x: Tensor) -> tuple[Tensor, Tensor]:
    rows, columns = x.shape[-2:]
    return torch.arange(rows).unsqueeze(1), torch.arange(columns)


@composite("triu")
def triu(x: Tensor, diagonal: int = 0) -> Tensor:
    row, column = _positions(x)
    return x.masked_fill(column < row + diagonal, 0)


@composite("tril")
def tril(x: Tensor, diagonal: int = 0) -> Tensor:
    row, column = _positions(x)
    return x.masked_fill(column > row + diagonal, 0)
