import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from judge.budget.derive import Budget
from judge.grading.clusters import describe_cluster
from judge.grading.mismatch import explain
from judge.runner.samples import Median

EXACT = torch.randn(4, 200, 50, generator=torch.Generator().manual_seed(0)).double()
BUDGET = Budget(EXACT, torch.full_like(EXACT, 1e-6))
ALL = slice(None)


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (ALL, "everywhere"),
        ((ALL, slice(96, None)), "rows 96-199"),
        ((ALL, ALL, slice(48, None)), "the last 2 columns (48-49)"),
        (3, "index 3 of dimension 0"),
        ((1, 199), "index 1 of dimension 0; the last row (199)"),
        ((ALL, slice(31, None, 32)), "rows that are 31 modulo 32"),
    ],
)
def test_clusters(index, expected):
    marked = torch.zeros(EXACT.shape, dtype=torch.bool)
    marked[index] = True
    assert describe_cluster(marked) == expected


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda x: torch.full_like(x, -1, dtype=torch.int32).view(torch.float32), "never written"),
        (lambda x: x * torch.nan, "NaN"),
        (lambda x: x / 0, "not finite"),
        (lambda x: x * 0, "zero"),
        (lambda x: x * 1.25, "1.25 times"),
        (lambda x: x.half().float(), "TF32 or half"),
        (lambda x: x.flip(1), "logic error"),
    ],
)
def test_what_a_pattern_suggests(spoil, expected):
    assert expected in explain("case", "output", spoil(EXACT.float()), BUDGET).suggests


@given(st.integers(0, 3), st.integers(0, 199), st.integers(0, 49))
def test_one_wrong_element_is_found(head, row, column):
    got = EXACT.float()
    got[head, row, column] += 1
    mismatch = explain("case", "output", got, BUDGET)
    assert (mismatch.worst.index, mismatch.failed_elements) == ((head, row, column), 1)
    cells = torch.tensor(mismatch.heat_map.cells)
    assert cells[(200 * head + row) * 48 // 800, column * 48 // 50] == pytest.approx(1e6, rel=0.01)


@pytest.mark.parametrize(("count", "low"), [(6, 0), (9, 1), (16, 3), (20, 5), (100, 39)])
def test_the_medians_interval_is_the_sign_tests(count, low):
    median = Median.of(range(count)[::-1])
    assert (median.low, median.value, median.high) == (low, (count - 1) / 2, count - 1 - low)
