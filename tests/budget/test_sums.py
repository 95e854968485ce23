"""Long sums and recurrences against float32 programs that add in unkind orders."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.budget import programs
from tests.budget.checks import HONEST, assert_same, budget_of, normal, used

TERMS = {
    "normal": lambda rng, n: rng.normal(size=(8, n)),
    "positive": lambda rng, n: rng.uniform(0, 1, (8, n)),
    "large mean": lambda rng, n: rng.uniform(900, 1100, (8, n)),
    "constant": lambda rng, n: rng.uniform(1, 2, (8, 1)).repeat(n, 1),
    "ramp": lambda rng, n: rng.uniform(1, 2, (8, 1)) * np.linspace(-1, 1, n),
    "two signs": lambda rng, n: rng.uniform(1, 2, (8, 1)) * np.sign(np.linspace(-1, 1, n)),
    "wide range": lambda rng, n: np.exp(5 * rng.normal(size=(8, n))),
}


def running(terms):
    return np.add.accumulate(terms, axis=1)


def in_lanes(terms):
    padded = np.pad(terms, ((0, 0), (0, -terms.shape[1] % 32)))
    return running(running(padded.reshape(len(terms), -1, 32))[:, -1])[:, -1]


@pytest.mark.parametrize("kind", TERMS)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**20), n=st.integers(1, 300) | st.integers(300, 30000))
def test_any_order_of_summing_is_allowed(kind, seed, n):
    rng = np.random.default_rng(seed)
    terms = TERMS[kind](rng, n).astype(np.float32)
    x = torch.from_numpy(terms)
    orders = [terms, terms[:, ::-1], rng.permuted(terms, axis=1)]
    for budget in (budget_of(lambda x: x.sum(1), x), budget_of(torch.mv, x, torch.ones(n))):
        assert max(used(running(order)[:, -1], budget) for order in orders) <= HONEST
        assert used(in_lanes(terms), budget) <= HONEST
    assert used(running(terms), budget_of(lambda x: x.cumsum(1), x)) <= HONEST


LONG_TERMS = {
    "uniform": lambda rng, n: rng.uniform(0, 1, n),
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform to 1.7": lambda rng, n: rng.uniform(0, 1.7, n),
    "sorted": lambda rng, n: np.sort(rng.uniform(0, 1, n)),
    "half-valued": lambda rng, n: rng.uniform(0, 1, n).astype(np.float16),
    "whole": lambda rng, n: rng.integers(0, 100, n),
    "squares": lambda rng, n: rng.normal(size=n) ** 2,
    "wide range": lambda rng, n: np.exp(5 * rng.normal(size=n)),
    "1000 ± 1": lambda rng, n: 1000 + rng.normal(size=n),
    "equal": lambda rng, n: np.full(n, rng.uniform(1, 2)),
    "ones": lambda rng, n: np.ones(n),
    "periodic": lambda rng, n: np.resize(rng.normal(size=3), n),
    "sparse": lambda rng, n: rng.uniform(0, 1, n) * (rng.uniform(size=n) < 0.01),
    "a giant first": lambda rng, n: np.r_[3 * n, rng.uniform(0, 1, n - 1)],
}


def long_terms(kind, n, seed=0):
    return LONG_TERMS[kind](np.random.default_rng(seed), n).astype(np.float32)


def in_every_order(terms):
    """Sequential both ways, atomic, pairwise, and in two levels."""
    chains = [terms, terms[::-1], np.random.default_rng(0).permutation(terms)]
    for width in (2, 32, 256):
        table = np.pad(terms, (0, -len(terms) % width)).reshape(-1, width)
        chains += [table.sum(0), table.sum(1)]
    return [terms.sum(), *(np.add.accumulate(chain)[-1] for chain in chains)]


def most_used(totals, budget):
    return max(used(total, budget) for total in totals)


@pytest.mark.parametrize("kind", ["uniform", "normal"])
def test_four_million_terms_are_held_to_a_thousandth(kind):
    terms = long_terms(kind, 2**22)
    x, totals = torch.from_numpy(terms), in_every_order(terms)
    peak = x.double().cumsum(0).abs().max()
    for function, scale in ((torch.sum, 1), (torch.mean, 2**-22)):
        budget = budget_of(function, x)
        assert budget.tolerance < 1e-3 * peak * scale
        assert most_used([total * scale for total in totals], budget) <= HONEST


@pytest.mark.parametrize("kind", ["uniform to 1.7", "1000 ± 1", "equal"])
def test_terms_that_really_drift_are_allowed_to(kind):
    terms = long_terms(kind, 2**22)
    budget = budget_of(torch.sum, torch.from_numpy(terms))
    assert 0.02 < most_used(in_every_order(terms), budget) <= HONEST


@pytest.mark.parametrize("kind", LONG_TERMS)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**20), n=st.integers(2**14, 2**18))
def test_a_long_sum_may_take_any_order_and_scale_its_terms_first(kind, seed, n):
    terms = long_terms(kind, n, seed)
    x = torch.from_numpy(terms)
    assert most_used(in_every_order(terms), budget_of(torch.sum, x)) <= HONEST
    assert most_used(in_every_order(terms / np.float32(n)), budget_of(torch.mean, x)) <= HONEST


@pytest.mark.parametrize("kind", LONG_TERMS)
def test_a_long_scan_may_be_sequential_or_in_blocks(kind):
    terms = long_terms(kind, 2**17)
    budget = budget_of(lambda x: x.cumsum(0), torch.from_numpy(terms))
    blocks = running(terms.reshape(-1, 256))
    blocks[1:] += np.add.accumulate(blocks[:-1, -1:])
    assert most_used([np.add.accumulate(terms), blocks.flatten()], budget) <= HONEST


def test_a_factor_that_comes_late_may_still_go_into_the_terms():
    terms = long_terms("ones", 2**15)
    budget = budget_of(lambda x: -x.mean() * 0.3, torch.from_numpy(terms))
    assert 0.1 < most_used(in_every_order(terms * np.float32(-0.3 / 2**15)), budget) <= HONEST


CARRIED = {
    "sum": torch.sum,
    "mean": torch.mean,
    "variance": torch.var,
    "norm": torch.norm,
    "dot": lambda x: x @ x.flip(0),
    "softmax": lambda x: x.softmax(0)[:8],
    "log-sum": lambda x: x.logsumexp(0),
    "scan": lambda x: x.cumsum(0)[-8:],
}


@pytest.mark.parametrize("function", CARRIED.values(), ids=CARRIED)
def test_a_long_sum_is_sharp_wherever_it_is_used(function):
    """The worst drift of so many terms is 0.45%."""
    x = torch.from_numpy(long_terms("uniform", 150001))
    budget, got = budget_of(function, x), function(x)
    assert used(got, budget) <= HONEST
    wrong = got + 0.001 if function is CARRIED["log-sum"] else got * 1.001
    assert used(wrong, budget) > 1.5


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["uniform", "normal", "whole", "squares", "equal"])
def test_the_cards_own_long_sums_pass_and_it_reads_the_same_drift(kind):
    x = torch.from_numpy(long_terms(kind, 2**20 + 1))
    for name, function in CARRIED.items():
        budget = budget_of(function, x.cuda())
        assert used(function(x.cuda()), budget) <= HONEST, name
        on_the_host = budget_of(function, x).tolerance
        torch.testing.assert_close(budget.tolerance.cpu(), on_the_host, rtol=0.02, atol=0)


@pytest.mark.parametrize("kind", ["normal", "uniform", "sorted", "equal"])
def test_a_long_softmax_may_go_key_by_key(kind):
    scores = long_terms(kind, 40000)
    tops = np.maximum.accumulate(scores)
    rescales = programs.fast_exp2(np.diff(-tops, prepend=-tops[0]) * programs.LOG2E)
    total = np.float32(0)
    for rescale, weight in zip(rescales, np.exp(scores - tops), strict=True):
        total = total * rescale + weight
    x = torch.from_numpy(scores)
    assert used(np.exp(scores - tops[-1]) / total, budget_of(lambda x: x.softmax(0), x)) <= HONEST
    assert used(np.log(total) + tops[-1], budget_of(lambda x: x.logsumexp(0), x)) <= HONEST


EXACT = {
    "sum": torch.sum,
    "columns": lambda x: x.view(-1, 4).sum(0),
    "sums of sums": lambda x: x.view(-1, 4).sum(0).sum(),
    "scan": lambda x: x.cumsum(0),
    "by index": lambda x: x.new_zeros(3).index_add(0, torch.arange(len(x)) % 3, x),
}


@pytest.mark.parametrize("function", EXACT.values(), ids=EXACT)
@pytest.mark.parametrize("n", [8, 2**18])
def test_an_exact_sum_has_no_tolerance(function, n):
    x = torch.from_numpy(long_terms("whole", n) - 30) / 8
    budget = budget_of(function, x)
    assert budget.tolerance.max() < 1e-29
    assert used(function(x), budget) == 0


def test_a_sum_is_exact_only_while_every_order_is():
    assert budget_of(torch.sum, torch.tensor([2.0**24 - 1, 1, -5])).tolerance < 1e-29
    x = torch.tensor([2.0**24, -5, 1])
    assert 0 < used(x[0] + x[2] + x[1], budget_of(torch.sum, x)) <= HONEST


def test_the_mean_of_an_exact_sum_may_be_welfords():
    x = torch.from_numpy(long_terms("whole", 128))
    x = torch.cat([x, -x])
    mean = torch.zeros(())
    for count, term in enumerate(x, 1):
        mean += (term - mean) / count
    assert 0 < used(mean, budget_of(torch.mean, x)) <= HONEST


def test_long_rows_that_are_empty_zero_or_infinite():
    x = normal(3, 20000)
    x[0], x[1, 5] = 0, -torch.inf
    for rows in (x, x[:0]):
        for function in (torch.sum, torch.mean, torch.cumsum, torch.softmax):
            budget = budget_of(lambda x, f=function: f(x, 1), rows)
            assert used(function(rows, 1), budget) <= HONEST
            assert (budget.tolerance < 0.1).all()


def test_blocks_change_nothing_in_long_sums():
    def function(x):
        return (x.sum(0) / 3 + x.softmax(0)[0]) * x.cumsum(0)[-1]

    x = normal(20000, 3) + 100
    assert_same(budget_of(function, x), budget_of(function, x, block=20000))


@pytest.mark.parametrize("length", [1, 7, 128, 2000])
@pytest.mark.parametrize("mean", [0, 5])
def test_products_in_order_and_on_tensor_cores(length, mean):
    a, b = normal(12, length) + mean, normal(length, 12, seed=1) + mean
    budget = budget_of(torch.matmul, a, b)
    split_half = programs.on_tensor_cores(programs.half, 16, split=True)
    for product in (programs.in_order, programs.three_tf32, programs.three_tf32_on_ampere):
        assert used(product(a.numpy(), b.numpy()), budget) <= HONEST
    assert used(programs.three_cut_tf32_on_ampere(a.numpy(), b.numpy()), budget) <= 1
    # Halves are split at a scale that keeps the low part out of the subnormals.
    assert used(split_half(a.numpy() * 256, b.numpy() * 256) / 256**2, budget) <= HONEST
    assert used(programs.half_sums(a.numpy(), b.numpy()), budget) > 20
    if mean == 0:
        assert used(programs.one_tf32(a.numpy(), b.numpy()), budget) > 10


def test_a_sum_may_start_from_its_bias():
    a, b, bias = normal(16, 256), normal(256, 16, seed=1), normal(16, 16, seed=2) * 1e4
    got = programs.in_order(a.numpy(), b.numpy(), bias.numpy())
    assert used(got, budget_of(torch.addmm, bias, a, b)) <= HONEST


def test_an_error_that_is_broadcast_adds_up_along_a_sum():
    x = normal(256, 64) + 100
    mean = running(x.numpy())[:, -1:] / np.float32(64)
    budget = budget_of(lambda x: (x - x.mean(1, keepdim=True)).sum(1), x)
    assert 0.1 < used(running(x.numpy() - mean)[:, -1], budget) <= HONEST


def test_a_recurrence_compounds_the_rounding_of_its_constant():
    def decayed(x):
        for _ in range(1000):
            x = x * 0.999
        return x

    assert 0.02 < used(decayed(normal(8)), budget_of(decayed, normal(8))) <= HONEST


@settings(max_examples=20)
@given(gamma=st.floats(0.0625, 1, width=32))
def test_a_power_may_be_a_running_product_or_an_exponential(gamma):
    k = torch.arange(8192.0)
    budget = budget_of(lambda k: gamma**k, k)
    factors = np.full(8192, gamma, np.float32)
    factors[0] = 1
    assert used(np.multiply.accumulate(factors), budget) <= HONEST
    assert used(programs.fast_exp2(k.numpy() * np.log2(np.float32(gamma))), budget) <= HONEST
    assert used(gamma**k * 1.001, budget) > 100
