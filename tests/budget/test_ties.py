"""Either side of a near-tie passes, and nothing else does."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from judge import compare
from judge.budget import derive
from tests.budget.checks import normal

NEAR, CLEAR = torch.tensor([0.1, 0.2, 0.3]), torch.tensor([0.1, 0.2, 0.35])


def contest(x):
    """The first two are within rounding of each other for NEAR."""
    return torch.stack([x[0] + x[1], x[2], x[0]])


# Each has its two honest answers for NEAR, and then wrong ones.
DECISIONS = {
    "argmax": (lambda x: contest(x).argmax(), 0, 1, 2, -1, 3),
    "argmin": (lambda x: (-contest(x)).argmin(), 0, 1, 2),
    "an offset position": (lambda x: contest(x).argmax() * 7 + 1, 1, 8, 2, 15),
    "a position as a float": (lambda x: contest(x).argmax().float(), 0.0, 1.0, 0.5, 2.0),
    "sort": (lambda x: contest(x).argsort(), [2, 0, 1], [2, 1, 0], [2, 0, 0], [0, 2, 1]),
    "the end of a sort": (lambda x: contest(x).argsort()[-2:].flip(0), [0, 1], [1, 0], [1, 1]),
    "top-k": (lambda x: contest(x).topk(2).indices, [0, 1], [1, 0], [0, 0], [0, 2], [0, 3]),
    "median": (lambda x: contest(x).median(0).indices, 0, 1, 2),
    "running maximum": (lambda x: contest(x).cummax(0)[1], [0, 0, 0], [0, 1, 1], [0, 1, 2]),
    "comparison": (lambda x: (x[0] + x[1] > x[2]).int(), 0, 1, 2, -1),
    "mask of the maximum": (
        lambda x: contest(x) == contest(x).max(),
        [True, False, False],
        [False, True, False],
        [True, False, True],
    ),
    "truncation": (lambda x: (x[2] * 10).int(), 2, 3, 1, 4),
    "floor": (lambda x: (x[2] * 10).floor(), 2.0, 3.0, 1.0, 2.5, 4.0),
    "rounding": (lambda x: (x[2] * 5).round().to(torch.int8) + 3, 4, 5, 3, 6),
    "two roundings in one byte": (
        lambda x: (x[2] * 10).int() << 4 | (x[1] * 10).int(),
        0x22,
        0x31,
        0x33,
    ),
    "search": (lambda x: torch.searchsorted(x.cumsum(0), x[2]), 1, 2, 0, 3),
    "look-up": (lambda x: torch.tensor([5.0, 9.0, 7.0])[contest(x).argmax()], 5.0, 9.0, 7.0),
    "one-hot": (lambda x: F.one_hot(contest(x).argmax(), 3), [1, 0, 0], [0, 1, 0], [0, 0, 1]),
    "branch": (lambda x: x[:1] * 0 + (5 if x[0] + x[1] > x[2] else 9), [5.0], [9.0], [7.0]),
    "mask": (lambda x: torch.tensor([1.0, 2.0, 4.0])[x < x[0] + x[1]].sum(), 3.0, 7.0, 5.0),
}


@pytest.mark.parametrize("decision", DECISIONS.values(), ids=DECISIONS)
def test_either_side_passes_and_nothing_else(decision):
    function, one, other, *wrong = decision
    assert compare(one, function, NEAR).budget_used <= 0.6
    assert compare(other, function, NEAR).budget_used <= 0.6
    assert not any(compare(got, function, NEAR) for got in wrong)


@pytest.mark.parametrize("decision", DECISIONS.values(), ids=DECISIONS)
def test_without_a_tie_one_side_fails(decision):
    function, one, other, *_ = decision
    assert compare(function(CLEAR), function, CLEAR)
    assert not (compare(one, function, CLEAR) and compare(other, function, CLEAR))


def in_other_order(x, descending, seed):
    """A right argsort that breaks ties at random."""
    shuffle = torch.randperm(x.shape[-1], generator=torch.Generator().manual_seed(seed))
    return shuffle[x[..., shuffle].argsort(dim=-1, descending=descending, stable=True)]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 2), min_size=5, max_size=5), st.booleans(), st.booleans(), st.data())
def test_top_k_passes_just_the_distinct_positions_of_the_right_values(row, largest, rounded, data):
    x, k = torch.tensor(row).float(), data.draw(st.integers(1, 5))
    ids = in_other_order(x, largest, data.draw(st.integers(0, 99)))[:k]
    if data.draw(st.booleans()):
        ids[data.draw(st.integers(0, k - 1))] = data.draw(st.integers(0, 4))
    right = len(set(ids.tolist())) == k and torch.equal(x[ids], x.topk(k, largest=largest).values)

    def reference(x):
        return (x / 3 + 1 if rounded else x).topk(k, largest=largest).indices

    assert compare(ids, reference, x).passed == right


SCORES = (normal(64, 40) * 2).round()
"""Each row has runs of equal values."""


def test_what_is_gathered_must_follow_the_positions_that_were_given():
    payload, ids = normal(64, 40, seed=1), in_other_order(SCORES, True, 0)[:, :5]

    def reference(scores):
        values, ids = scores.T.topk(5, dim=0)
        return values.T, ids.T.int(), payload.gather(1, ids.T)

    def transposed(scores):
        values, ids, gathered = reference(scores)
        return values, ids.T, gathered

    values = SCORES.gather(1, ids)
    assert compare((values, ids.T, payload.gather(1, ids)), transposed, SCORES)
    stale = payload.gather(1, SCORES.argsort(dim=1, descending=True, stable=True)[:, :5])
    assert compare((values, ids.T, stale), transposed, SCORES).mismatch.output == "result[2]"


def test_only_a_stable_sort_or_an_argmax_fixes_the_order_of_exact_equals():
    ids = in_other_order(SCORES, True, 0)
    assert compare(ids, lambda x: x.argsort(descending=True), SCORES)
    assert not compare(ids, lambda x: x.argsort(descending=True, stable=True), SCORES)
    assert not compare(ids[:, 0], lambda x: x.argmax(1), SCORES)
    assert compare(ids[:, 0], lambda x: (x / 3).argmax(1), SCORES)


def test_top_k_in_no_order():
    ids = in_other_order(SCORES, True, 0)[:, :5]
    assert compare(ids.flip(1), lambda x: x.topk(5, sorted=False).indices, SCORES)
    assert not compare(ids.flip(1), lambda x: x.topk(5).indices, SCORES)
    assert compare(ids.sort().values, lambda x: x.topk(5).indices.sort().values, SCORES)


def test_a_doubt_stays_with_its_row_in_every_block(monkeypatch):
    monkeypatch.setattr(derive, "CPU_BLOCK", 64)
    codes, points = normal(8, 3), normal(100, 3, seed=1)
    codes[5] = codes[2]

    def nearest(points):
        return (points[:, None] - codes).square().sum(-1).argmin(1)

    got = nearest(points)
    tied = (got == 2).nonzero()[::2, 0]
    got[tied] = 5
    assert len(tied) > 1
    assert compare(got, nearest, points)
    got[tied[-1]] = 3
    assert compare(got, nearest, points).mismatch.worst.index == (tied[-1].item(),)


def test_exact_arithmetic_on_whole_numbers_has_no_tie():
    def inside(x):
        return x.square().sum(-1) < 25

    x = torch.tensor([[3.0, 4.0], [1.0, 1.0]])
    assert compare([False, True], inside, x)
    assert not compare([True, True], inside, x)


def test_a_histogram_may_put_a_value_at_an_edge_in_either_bin():
    x = torch.tensor([0.3, 0.55, 0.95, 1.0, 7.0])

    def passes(*counts):
        return compare(torch.tensor(counts).float(), lambda x: x.histc(10, 0, 1), x).passed

    assert passes(0, 0, 0, 1, 0, 1, 0, 0, 0, 2) and passes(0, 0, 1, 0, 0, 1, 0, 0, 0, 2)
    assert not passes(0, 0, 0, 1, 1, 0, 0, 0, 0, 2) and not passes(0, 0, 0, 1, 0, 1, 0, 0, 0, 3)


def test_a_maximum_equals_itself():
    def is_largest(x):
        y = x.exp()
        return y == y.amax(-1, keepdim=True)

    x = normal(4, 9)
    assert compare(is_largest(x), is_largest, x)
    assert not compare(torch.zeros(4, 9, dtype=torch.bool), is_largest, x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_quantising_by_a_reciprocal_passes_and_truncating_does_not(dtype):
    def quantised(x, by=lambda x, scale: (x / scale).round()):
        scale = x.abs().amax(1, keepdim=True) / 127
        return by(x, scale).clamp(-127, 127).to(torch.int8), scale

    x = (normal(32, 256) * 4).round().to(dtype)
    assert compare(quantised(x, lambda x, scale: (x * (1 / scale)).round()), quantised, x)
    assert not compare(quantised(x, lambda x, scale: (x / scale).trunc()), quantised, x)


def test_many_roundings_that_meet_in_a_sum_are_held_by_the_tolerance():
    def product(x, w, by=lambda x: x / 0.3):
        return by(x).round() @ w

    x, w = (normal(8, 200) * 4).round() * 0.15, normal(200, 8, seed=1)
    assert compare(product(x, w, lambda x: x * 10 / 3), product, x, w)
    assert not compare(product(x, w) + 40, product, x, w)


def test_a_flip_never_indexes_out_of_bounds():
    def looked_up(x):
        return torch.arange(4.0)[(x * 4).long()]

    x = torch.tensor([1 - 2.0**-24, 0.5])
    assert compare([3.0, 1.0], looked_up, x)


def test_ties_that_spread_pass_the_exact_answer_and_fail_a_gross_one():
    def total(x):
        return (2.0 ** torch.arange(12.0))[x / 0.3 > 1].sum()

    x = torch.full((12,), 0.3)
    assert compare(4095.0, total, x)
    assert "cannot be decided" in str(compare(1234.0, total, x))
    assert "Wrong answer" in str(compare(1e6, total, x))


def test_a_count_that_no_tie_touches_is_wrong_though_ties_meet_in_others():
    def histogram(x):
        return torch.bincount((x / 0.25).long(), minlength=8)

    x = torch.tensor([0.5] * 6 + [1.6] * 3)
    assert compare([0, 2, 4, 0, 0, 0, 3, 0], histogram, x)
    assert "Wrong answer" in str(compare([0, 0, 6, 0, 0, 0, 2, 0], histogram, x))


def test_experts_chosen_in_bfloat16_may_stay_hidden():
    x, w, experts = normal(256, 64).bfloat16(), normal(64, 32, seed=1).bfloat16(), normal(32, 16)

    def mixed(x, w, skipped=0):
        weights, chosen = (x @ w / 8).softmax(-1).topk(2 + skipped)
        return (weights[..., None].float() * experts[chosen])[:, skipped:].sum(1)

    assert compare(mixed(x, w), mixed, x, w).budget_used <= 0.7
    assert "Wrong answer" in str(compare(mixed(x, w, skipped=1), mixed, x, w))


def test_nans_sort_as_equals():
    x = torch.tensor([torch.nan, 1, torch.nan])
    assert compare([1, 2, 0], torch.argsort, x)
    assert not compare([2, 1, 0], torch.argsort, x)
