"""Sums by index, as atomic additions make them: in any order at all."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from judge.budget.errors import NoRule
from judge.budget.operand import Operand, decided
from judge.budget.precision import DRIFT, UNIT, finite, storage_variance, unit_of
from judge.budget.rules.drift import Drift, Partials, barely_rounded, grain, is_exact, rounded_sum
from judge.budget.rules.elementwise import stored_as
from judge.budget.rules.indexing import move
from judge.budget.rules.integers import on_integers
from judge.budget.rules.table import rule
from judge.budget.step import Step


def _accumulate(
    step: Step, x: Operand, source: Operand, add: Callable[[Tensor, Tensor], Tensor]
) -> Operand:
    """With no order to look at, the peak is the worst order's: all the terms of one sign first."""
    start, terms = step.read_all(x), step.read_all(source)

    def total(of: Callable[[Tensor], Tensor]) -> Tensor:
        return add(of(start.value), of(terms.value))

    value = add(start.value, terms.value)
    sizes = total(torch.abs)
    peak = (sizes + value.abs()) / 2
    partials = Partials(total(lambda t: (t != 0).double()), peak * peak, total(torch.square))
    inherited = add(start.dense_total().contiguous(), terms.dense_total())
    exact = barely_rounded(inherited, partials)
    if terms.value.numel() and value.numel():
        finest = torch.minimum(grain(start.value), grain(terms.value).amin())
        exact &= is_exact(finest, value, sizes)
    estimate = rounded_sum(value, inherited, partials, exact, Drift.unread(value))
    if (unit := unit_of(x.dtype)) > UNIT:
        # An atomic addition rounds to the type that it adds into.
        additions = (partials.terms - 1).clamp(min=0)
        each = finite(storage_variance(peak, x.dtype)) * additions
        drift = finite((additions * peak * (DRIFT * unit / UNIT)).square())
        estimate = stored_as(
            replace(estimate, variance=estimate.dense_total() + each + drift), x.dtype
        )
    return step.result(estimate, x.dtype, [x, source], summed=True)


@rule("scatter_add", "index_add")
def add_by_index(step: Step, x: Operand, dim: int, index: Operand, source: Operand) -> Any:
    if not x.dtype.is_floating_point:
        return on_integers(step, x, dim, index, source)
    where = decided(step.read_all(index), "an index")
    return _accumulate(step, x, source, lambda start, terms: step.native(start, dim, where, terms))


@rule("index_put")
def index_put(
    step: Step, x: Operand, indices: list[Operand | None], source: Operand, accumulate: bool = False
) -> Any:
    if not accumulate:
        return move([0, 2], step, x, indices, source)
    if not x.dtype.is_floating_point:
        return on_integers(step, x, indices, source, True)
    where = [each and decided(step.read_all(each), "an index") for each in indices]
    return _accumulate(step, x, source, lambda start, terms: step.native(start, where, terms, True))


@rule("scatter")
def scatter(step: Step, *args: Any, reduce: str | None = None) -> Operand:
    if reduce is not None:
        raise NoRule("a product by index")
    return move([0, 3], step, *args)
