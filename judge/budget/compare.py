"""An output held against its budget."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from judge.budget.derive import Budget


@dataclass(frozen=True)
class Comparison:
    max_abs_diff: float
    """Infinite where either side holds a NaN."""
    budget_used: float
    """The largest |error| / tolerance of any element."""
    passed: bool


def shares(got: Tensor, budget: Budget) -> Tensor:
    """|error| / tolerance of each element: 0 for equal infinities, infinite for NaN."""
    return _shares(_errors(got, budget), budget)


def compare(got: Tensor, budget: Budget) -> Comparison:
    errors = _errors(got, budget)
    if errors.numel() == 0:
        return Comparison(0.0, 0.0, True)
    largest, used = errors.amax().item(), _shares(errors, budget).amax().item()
    return Comparison(largest, used, used <= 1)


def _errors(got: Tensor, budget: Budget) -> Tensor:
    if got.shape != budget.exact.shape:
        raise ValueError(f"the output's shape is {got.shape}, the budget's {budget.exact.shape}")
    values = got.to(budget.exact.device).double()
    errors = (values - budget.exact).abs_().nan_to_num_(nan=math.inf, posinf=math.inf)
    return torch.where(values == budget.exact, 0.0, errors)


def _shares(errors: Tensor, budget: Budget) -> Tensor:
    ratios = (errors / budget.tolerance).nan_to_num_(nan=math.inf, posinf=math.inf)
    return torch.where(errors == 0, 0.0, ratios)
