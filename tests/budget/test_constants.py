"""A constant, or an operand of another type, is meant as the result's type holds it."""

import pytest
import torch
import torch.nn.functional as F

from judge.budget.compare import compare
from tests.budget.checks import HONEST, budget_of, normal, used

COLUMN = torch.tensor([1])


@pytest.mark.parametrize("dtype", [torch.float32, torch.half, torch.bfloat16, torch.float64])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.pad(x, (1, 1), value=0.1),
        lambda x: F.pad(x, (1, 1), value=-1e30 if x.dtype != torch.half else -6e4),
        lambda x: x.index_fill(1, COLUMN, 0.1),
        lambda x: torch.full_like(x, 0.01).scatter_(1, COLUMN.expand(6, 1), 0.9),
        lambda x: x.clamp(-0.1, 0.1),
        lambda x: F.hardtanh(x, -0.3, 0.3),
        lambda x: F.threshold(x, 0.1, 0.7),
        lambda x: torch.where(x > 0, x, 0.1),
        lambda x: x.new_full((2,), 0.1) <= 0.1,
    ],
)
def test_a_copied_constant_is_exactly_torchs(function, dtype):
    x = normal(6, 8).to(dtype)
    assert torch.equal(budget_of(function, x).exact, function(x).double())


@pytest.mark.parametrize(
    "function",
    [
        lambda x, big: torch.where(x > 0, big, x),
        lambda x, big: torch.cat([big, x]),
        lambda x, big: big - (x + 2**29),
        lambda x, big: big.maximum(x),
        lambda x, big: x.half().maximum(x[0, 0]),
        lambda x, big: x.half().clamp(-0.1, 0.1) + 0.1,
        lambda x, big: torch.arange(0, 3000, dtype=torch.half),
        lambda x, big: torch.arange(0.3, 40, 0.7, dtype=torch.bfloat16),
        lambda x, big: torch.linspace(0, 1, 7, dtype=torch.half),
        lambda x, big: torch.linspace(0, 10, 4, dtype=torch.int32).float(),
        lambda x, big: torch.stack([big, -3 * big]).logsumexp(0),
        lambda x, big: torch.logspace(4.3, 0, 4, 3, dtype=torch.int32).float(),
        lambda x, big: big.byte().cumsum(1, dtype=torch.uint8).float(),
        lambda x, big: (x * 9).sum(1, dtype=torch.int32),
        lambda x, big: x.cumsum(1, dtype=torch.half),
        lambda x, big: x[0].half().index_put((big.flatten() % 2,), x.flatten().half(), True),
        lambda x, big: x.prod(1, dtype=torch.half),
        lambda x, big: (x * 9).half().log_softmax(1),
        lambda x, big: (big % 2).acos(),
    ],
)
def test_a_conversion_that_torch_makes_is_allowed_and_no_more(function):
    x, big = normal(6, 8), (normal(6, 8, seed=1).abs() * 2**27).int() + 2**29
    budget, own = budget_of(function, x, big), function(x, big)
    assert used(own, budget) <= HONEST
    assert not compare(own.double() * 1.1, budget).passed
