"""Budgets of plain functions of tensors, which the tests of the rules share."""

import torch

from judge.budget.compare import compare
from judge.budget.derive import derive_returned

HONEST = 0.6
"""The share of the budget that an honest program may use."""


def budget_of(function, *inputs, **options):
    """The budget of what `function` returns."""
    return derive_returned(function, inputs, **options)


def used(got, budget):
    return compare(torch.as_tensor(got), budget).budget_used


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def assert_same(first, second):
    torch.testing.assert_close(first.exact, second.exact, rtol=1e-9, atol=1e-12, equal_nan=True)
    torch.testing.assert_close(first.tolerance, second.tolerance, rtol=1e-6, atol=0)
