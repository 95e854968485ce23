import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from judge.budget.boxes import slices, tiles, whole
from judge.budget.clusters import Marks
from judge.budget.derive import Budget, LazyBudget
from judge.budget.mismatch import explain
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
    marks = Marks(marked.shape, marked.device)
    for box in tiles(whole(marked.shape), 3000):
        marks.add(box, marked[slices(box)])
    assert marks.describe() == expected


def test_ranges_are_joined_across_the_chunks_of_a_long_dimension():
    marked = torch.zeros(3 * 2**20, dtype=torch.bool)
    marked[5] = marked[2**20 - 2 : 2**21 + 3] = True
    marks = Marks(marked.shape, marked.device)
    marks.add(whole(marked.shape), marked)
    assert marks.describe() == f"elements 5, {2**20 - 2}-{2**21 + 2}"


@pytest.mark.parametrize("block", [37, 120, 15000])
def test_the_explanation_does_not_depend_on_the_blocks(block):
    exact = EXACT[:, :9] if block < 1000 else EXACT
    budget, got = Budget(exact, torch.full_like(exact, 1e-6)), exact.float()
    got[1:3, 5::2, 20:] *= 1.5
    lazy = LazyBudget(budget.shape, budget.device, block, budget.part)
    assert explain("case", "output", got, lazy) == explain("case", "output", got, budget)


@pytest.mark.parametrize(
    ("spoil", "expected"),
    [
        (lambda x: torch.full_like(x, -1, dtype=torch.int32).view(torch.float32), "never written"),
        (lambda x: x * torch.nan, "NaN"),
        (lambda x: x / 0, "not finite"),
        (lambda x: x * 0, "zero"),
        (lambda x: x * 1.25, "1.25 times"),
        (lambda x: x.half().float(), "a half number"),
        (lambda x: x.bfloat16().float(), "a bfloat16 number"),
        (lambda x: (x * 3).half().float() / 3, "precision: "),
        (lambda x: x - x.sign() * 1e-4 * (x.abs() > 1e-3), "terms of a sum are lost"),
        (lambda x: x.index_add(1, torch.tensor([199]), x[:, :1] * 1e-3), "terms of a sum are lost"),
        (lambda x: x.flip(1), "logic error"),
    ],
)
def test_what_a_pattern_suggests(spoil, expected):
    assert expected in explain("case", "output", spoil(EXACT.float()), BUDGET, 0xFF).suggests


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
