"""Long sums and recurrences against float32 programs that add in unkind orders."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.budget import programs
from tests.budget.checks import HONEST, budget_of, normal, used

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
