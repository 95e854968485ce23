"""Functions as `--use_fast_math` compiles them, at the errors in benchmarks/intrinsics.py."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from tests.budget import programs
from tests.budget.checks import HONEST, budget_of, normal, used

U = 2.0**-24
X = torch.linspace(-8, 8, 4001)


def fast_tanh(x, lean):
    """Off by the most, outwards or inwards."""
    exact = x.double().tanh()
    return (exact * (1 + lean * torch.where(x.abs() < 2, 187, 46) * U)).float()


def gelu_by_tanh(x, tanh):
    return 0.5 * x * (1 + tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


THROUGH_TANH = {
    "tanh": (torch.tanh, lambda x, tanh: tanh(x)),
    "gelu": (lambda x: F.gelu(x, approximate="tanh"), gelu_by_tanh),
    "sigmoid": (torch.sigmoid, lambda x, tanh: 0.5 + 0.5 * tanh(x / 2)),
    "silu": (F.silu, lambda x, tanh: x / 2 + x / 2 * tanh(x / 2)),
    "mish": (F.mish, lambda x, tanh: x * tanh(F.softplus(x))),
}


@pytest.mark.parametrize("name", THROUGH_TANH)
@pytest.mark.parametrize("lean", [-1, 1])
def test_the_fast_tanh_passes_alone_and_in_a_sum_of_equal_terms(name, lean):
    function, kernel = THROUGH_TANH[name]
    got = kernel(X, lambda x: fast_tanh(x, lean))
    assert used(got, budget_of(function, X)) <= HONEST
    assert used(got.half().float(), budget_of(function, X)) > 5
    rows = X[::40, None].repeat(1, 64)
    assert used(got[::40] * 64, budget_of(lambda x: function(x).sum(1), rows)) <= HONEST


def test_the_fast_tanh_passes_where_its_errors_scatter():
    x, weights = normal(256, 64), normal(64, 256, seed=1)
    got = fast_tanh(x, normal(256, 64, seed=2).clamp(-2.5, 2.5) * 0.4) @ weights
    assert used(got, budget_of(lambda x, weights: x.tanh() @ weights, x, weights)) <= HONEST


def test_a_sum_of_logarithms_near_one_keeps_their_offset():
    x = 1 + normal(4096) / 1000
    got = (x.double().log() + 1.25 * U).mean()
    assert used(got, budget_of(lambda x: x.log().mean(), x)) <= HONEST


def test_a_large_angle_may_be_off_at_a_crest_too():
    x = torch.arange(2.0**17)
    assert used((x.double() * (1 - 2.3 * U)).sin(), budget_of(torch.sin, x)) <= HONEST


def test_the_tanh_formula_is_not_the_erf_gelu_nor_the_other_way_round():
    assert used(gelu_by_tanh(X, torch.tanh), budget_of(F.gelu, X)) > 100
    assert used(F.gelu(X), budget_of(THROUGH_TANH["gelu"][0], X)) > 5


def test_a_sigmoid_must_keep_some_digit():
    x = torch.tensor([-30.0])
    assert used(0.5 + 0.5 * torch.tanh(x / 2), budget_of(torch.sigmoid, x)) > 1


@pytest.mark.parametrize("gamma", [0.25, 0.9, 0.9995])
@pytest.mark.parametrize("lean", [-1, 1])
def test_a_fast_logarithm_tilts_all_the_powers_of_one_base(gamma, lean):
    gamma, k = float(np.float32(gamma)), torch.arange(8192.0)
    logarithm = math.log2(gamma) + lean * 4 * U * max(1, -math.log2(gamma))
    got = programs.fast_exp2(k.numpy() * np.float32(logarithm))
    assert used(got, budget_of(lambda k: gamma**k, k)) <= HONEST
    weights = normal(8192).abs() * (k // 64 == 100)
    budget = budget_of(lambda k, weights: gamma ** k[None] @ weights, k, weights)
    assert used(got[None] @ weights.numpy(), budget) <= HONEST


def test_a_direct_transform_must_reduce_its_angles():
    """k·n mod N costs nothing. Without it the error grows with N, and so would an allowance."""
    length = 250
    x = normal(length, 2)
    budget = budget_of(lambda x: torch.view_as_real(torch.fft.fft(torch.view_as_complex(x))), x)

    def direct(turns):
        angles = turns.float() * np.float32(-2 * math.pi / length)
        twiddles = torch.complex(angles.cos(), angles.sin())
        return torch.view_as_real(twiddles @ torch.view_as_complex(x))

    turns = torch.outer(torch.arange(length), torch.arange(length))
    assert used(direct(turns % length), budget) <= HONEST
    assert used(direct(turns), budget) > 2
