import math

import pytest
import torch

from judge.budget.compare import Comparison, compare, shares
from judge.budget.derive import Budget

INF, NAN = math.inf, math.nan


def budget(exact, tolerance):
    return Budget(*(torch.tensor(x, dtype=torch.float64) for x in (exact, tolerance)))


@pytest.mark.parametrize(
    ("got", "exact", "tolerance", "share"),
    [
        (1.25, 1, 0.5, 0.5),
        (0.5, 1, 0.5, 1),
        (NAN, 1, 0.5, INF),
        (NAN, NAN, 0.5, INF),
        (1, NAN, 0.5, INF),
        (NAN, 1, INF, INF),
        (2, 1, NAN, INF),
        (INF, INF, 0.5, 0),
        (-INF, -INF, NAN, 0),
        (-INF, INF, 0.5, INF),
        (INF, 1, INF, INF),
        (3, 3, 0, 0),
        (4, 3, 0, INF),
    ],
)
def test_share_of_one_element(got, exact, tolerance, share):
    one = budget([exact], [tolerance])
    assert shares(torch.tensor([got]), one).item() == share
    assert compare(torch.tensor([got]), one).passed == (share <= 1)


def test_the_largest_error_and_the_largest_share_are_found_separately():
    result = compare(torch.tensor([3.0, 1.25]), budget([1, 1], [4, 0.125]))
    assert result == Comparison(max_abs_diff=2.0, budget_used=2.0, passed=False)


def test_an_empty_output_passes():
    assert compare(torch.empty(0), budget([], [])).passed


def test_shapes_are_never_broadcast():
    with pytest.raises(ValueError, match="shape"):
        compare(torch.ones(1), budget([1, 1], [1, 1]))
