"""Products, and running results other than sums. Each element has the errors of those before it."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.operand import Operand
from judge.budget.precision import DEVIATIONS, ROUNDING, finite, sum_variance
from judge.budget.rules.arithmetic import FUNCTION
from judge.budget.rules.elementwise import stored_as
from judge.budget.rules.functions import ABSOLUTE
from judge.budget.rules.integers import on_integers
from judge.budget.rules.reduction import as_rows, reduce_rows, reduced_axes, scan_rows
from judge.budget.rules.table import rule
from judge.budget.step import Step
from judge.budget.ties import ANYTHING, Decision


def _chain(steps: Tensor) -> Tensor:
    """The relative variance of so many roundings in a row: that of a sum which stays at 1."""
    return sum_variance(steps, torch.ones_like(steps), torch.zeros_like(steps))


def _running_product(part: Estimate, dim: int) -> Estimate:
    """Relative errors add up as a sum's terms do. A factor of zero has no relative error: it makes
    the product as uncertain as if it were its own deviation."""
    factors, axes = part.value.double(), frozenset([dim])
    zero, rounds = factors == 0, (factors.abs() != 1) & (factors != 0)
    relative = _chain(rounds.cumsum(dim, dtype=torch.float64))
    if (inherited := part.variance_in_sum(axes, factors.shape[dim])) is not None:
        relative += finite(inherited / (factors * factors)).cumsum(dim)
    for shared in part.shared_along(axes):
        relative += finite(shared.deviation / factors).cumsum(dim).square()
    size = torch.where(zero, part.dense_total().sqrt(), factors).cumprod(dim)
    variance = size * size * torch.where(zero.cumsum(dim) > 0, 1.0, relative)
    return Estimate(factors.cumprod(dim), finite(variance))


def _rows(step: Step, x: Operand, dim: int) -> tuple[Estimate, int]:
    """The whole operand, with at least one dimension, and `dim` counted from the last."""
    part = step.read_all(x)
    return (part, min(reduced_axes(x, dim))) if x.ndim else (part.map(torch.atleast_1d), -1)


def _shaped_as(x: Operand, estimate: Estimate) -> Estimate:
    return estimate.map(lambda tensor: tensor.reshape(x.shape))


@rule("cumprod")
def cumprod(step: Step, x: Operand, dim: int) -> Any:
    if not x.dtype.is_floating_point:
        return on_integers(step, x, dim)
    axis = min(reduced_axes(x, dim), default=-1)

    def scan(part: Estimate) -> Estimate:
        product = _running_product(part.map(torch.atleast_1d), axis)
        return stored_as(product if x.ndim else _shaped_as(x, product), x.dtype)

    return scan_rows(step, x, dim, x.dtype, scan)


@rule("prod")
def prod(step: Step, x: Operand, *how: Any) -> Any:
    if not x.dtype.is_floating_point:
        return on_integers(step, x, *how)
    axes = reduced_axes(x, how[0] if how else None)

    def reduce(part: Estimate) -> Estimate:
        rows = part.map(
            lambda tensor: as_rows(tensor, axes),
            lambda along: frozenset([-1] if along & axes else []),
        )
        if not rows.value.shape[-1]:
            return Estimate(rows.value.prod(-1))
        return stored_as(_running_product(rows, -1).map(lambda tensor: tensor[..., -1]), x.dtype)

    return reduce_rows(step, x, axes, any(how[1:]), x.dtype, reduce)


@rule("logcumsumexp")
def logcumsumexp(step: Step, x: Operand, dim: int) -> Operand:
    """Allows the logarithm of a running sum, and a chain of logaddexp that rounds each result L.

    An error in an earlier L reaches a later L′ with the weight exp(L − L′), as does one in a term.
    The terms' weights add up to 1, so their mean variance holds even errors that they share.
    """
    part, dim = _rows(step, x, dim)
    terms = part.value.double()
    value = terms.logcumsumexp(dim)

    def weighted(logs: Tensor, variance: Tensor, power: int) -> Tensor:
        return finite(((power * logs + variance.log()).logcumsumexp(dim) - power * value).exp())

    each_step = finite(value * value) * ROUNDING + ABSOLUTE
    variance = weighted(value, each_step, 2) + weighted(terms, part.dense_total(), 1)
    variance += _chain(torch.ones_like(value).cumsum(dim)) + FUNCTION * each_step
    return step.result(_shaped_as(x, stored_as(Estimate(value, variance), x.dtype)), x.dtype, [x])


def running_extreme(largest: bool, step: Step, x: Operand, dim: int) -> tuple[Operand, Operand]:
    """It has the error of any element so far that could have led when it came. Its position is in
    doubt from a near-tie until a clear winner."""
    part, dim = _rows(step, x, dim)
    value, place = part.value.cummax(dim) if largest else part.value.cummin(dim)
    variance = doubt = None
    if not part.exact:
        signed = part.value.double() * (1 if largest else -1)
        reach = part.dense_total().sqrt() * DEVIATIONS
        could_lead = signed + reach >= (signed - reach).cummax(dim).values
        variance = (part.dense_total() * could_lead).cummax(dim).values
        ceiling = (signed + reach).cummax(dim).values.roll(1, dim)
        clear = signed - reach >= ceiling
        clear.narrow(dim, 0, min(1, clear.shape[dim])).fill_(True)
        order = torch.ones_like(place).cumsum(dim)
        last_tie, last_clear = (
            (order * m).cummax(dim).values for m in (could_lead & ~clear, clear)
        )
        if not step.ties.settled:
            doubt = torch.zeros_like(signed).masked_fill_(last_tie > last_clear, ANYTHING)
        elif (tied := could_lead & ~clear).any():
            # A flipped leader gives way, and a flipped rival draws level, which takes the lead.
            flipped = Decision(step.ties).flipped(tied)
            level = torch.where(place == order - 1, -torch.inf, signed.cummax(dim).values)
            place = torch.where(flipped, level, signed).cummax(dim).indices
    return (
        step.result(_shaped_as(x, Estimate(value, variance)), x.dtype, [x]),
        step.result(_shaped_as(x, Estimate(place, doubt)), torch.int64),
    )


rule("cummax")(partial(running_extreme, True))
rule("cummin")(partial(running_extreme, False))
