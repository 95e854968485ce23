"""Stored results are out of date when the budget changes, so its version must change with it."""

import pytest
import torch
from torch.nn import functional as F

from judge.budget.derive import derive
from judge.records.version import BUDGET_VERSION

PINNED_VERSION = 2
PINNED = {
    "sum": (lambda x: x.sum(1), 1.5152e-03),
    "product": (lambda x: x @ x.T, 1.6572e-03),
    "softmax": (lambda x: x.softmax(1), 3.5196e-08),
    "layer_norm": (lambda x: F.layer_norm(x, x.shape[1:]), 7.6808e-06),
    "scan": (lambda x: x.cumsum(1), 5.4197e-04),
    "functions": (lambda x: F.gelu(x).tanh().exp().log() + x.sin(), 1.7540e-05),
    "half": (lambda x: x.half().float() * x, 2.2966e-03),
}


def mean_tolerance(function):
    x = (torch.arange(8 * 300, dtype=torch.float64).square() % 1013 / 337 - 1).float().view(8, 300)
    arguments = {"x": x, "y": torch.empty_like(function(x))}
    return derive(lambda x, y: y.copy_(function(x)), arguments, ["y"])["y"].tolerance.mean().item()


@pytest.mark.parametrize("name", PINNED)
def test_tolerances_change_only_with_the_version(name):
    """If this fails, raise BUDGET_VERSION (once between releases) and pin the new figures."""
    function, pinned = PINNED[name]
    assert (BUDGET_VERSION, mean_tolerance(function)) == (
        PINNED_VERSION,
        pytest.approx(pinned, 1e-3),
    )
