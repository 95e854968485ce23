"""An output held against its budget, a block at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from judge.budget.boxes import Box, slices
from judge.budget.derive import AnyBudget, Budget, boxes_of, parts_of


@dataclass(frozen=True)
class Comparison:
    max_abs_diff: float
    """Infinite where either side holds a NaN."""
    budget_used: float
    """The largest |error| / tolerance of any element."""
    passed: bool


def blocks(got: Tensor, budget: AnyBudget) -> Iterator[tuple[Box, Tensor, Budget]]:
    """In the order of the elements. Each part of `got` keeps its type, on the budget's device."""
    if got.shape != budget.shape:
        raise ValueError(f"the output's shape is {got.shape}, the budget's {budget.shape}")
    for box in boxes_of(budget):
        yield box, got[slices(box)].to(budget.device), budget.part(box)


def compare(got: Tensor, budget: AnyBudget) -> Comparison:
    largest = used = 0.0
    for _, values, part in blocks(got, budget):
        error = errors(values, part.exact)
        largest = max(largest, error.amax().item())
        used = max(used, shares_of(error, part.tolerance).amax().item())
    return Comparison(largest, used, used <= 1)


def within(got: Tensor, budget: AnyBudget) -> bool:
    """As `compare(...).passed`, but it stops at the first block that fails."""
    return all(bool((shares(values, part) <= 1).all()) for _, values, part in blocks(got, budget))


def shares(got: Tensor, budget: Budget) -> Tensor:
    """|error| / tolerance of each element: 0 for equal infinities, infinite for NaN."""
    return shares_of(errors(got.to(budget.device), budget.exact), budget.tolerance)


def errors(got: Tensor, exact: Tensor) -> Tensor:
    values = got.double()
    distance = (values - exact).abs_().nan_to_num_(nan=math.inf, posinf=math.inf)
    if exact.is_floating_point():
        return torch.where(values == exact, 0.0, distance)
    return torch.where(got.long() == exact, 0.0, distance.clamp_(min=1))


def shares_of(error: Tensor, tolerance: Tensor) -> Tensor:
    ratios = (error / tolerance).nan_to_num_(nan=math.inf, posinf=math.inf)
    return torch.where(error == 0, 0.0, ratios)


def squared_error(got: Tensor, budget: AnyBudget) -> float:
    """Σ error²."""
    return sum(
        errors(values, part.exact).square_().sum().item() for _, values, part in blocks(got, budget)
    )


def squared_size(budget: AnyBudget) -> float:
    """Σ exact², over the finite elements."""
    parts = (part.exact.double() for part in parts_of(budget))
    return sum(exact.nan_to_num(0, 0, 0).square_().sum().item() for exact in parts)


def finite(value: float) -> float | None:
    """A figure as a report stores it."""
    return value if math.isfinite(value) else None
