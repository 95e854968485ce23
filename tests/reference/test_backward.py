from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from reference import masks
from reference import problem as problem_module
from reference.backward import dense_backward, tiled_backward
from reference.forward import dense


def in_tiles(problem, dO, keys=3, rows=4):
    return tiled_backward(problem, dO, dense(problem), keys, rows)


@pytest.fixture(params=[dense_backward, in_tiles])
def method(request):
    return request.param


@pytest.fixture
def dO(plain, randn):
    return randn(*plain.Q.shape)


def test_the_values_worked_by_hand(method, by_hand):
    g, a, c = 0.393223866, 0.731058579, 0.268941421
    dQ, dK, dV = (x.flatten().tolist() for x in method(by_hand, by_hand.Q))
    assert dQ == pytest.approx([-g, g, -g, g], abs=1e-9)
    assert dK == pytest.approx([-g, -g, g, g], abs=1e-9)
    assert dV == pytest.approx([a, c, c, a], abs=1e-9)


def test_agrees_with_autograd_through_sdpa(method, problem, dO, torch_attention):
    Q, K, V = (x.clone().requires_grad_() for x in (problem.Q, problem.K, problem.V))
    expected = torch.autograd.grad(torch_attention(replace(problem, Q=Q, K=K, V=V)), (Q, K, V), dO)
    assert_close(tuple(method(problem, dO)), expected)


def test_agrees_with_finite_differences(method, problem, dO, randn):
    step = 1e-6
    for name, gradient in zip("QKV", method(problem, dO), strict=True):
        direction = randn(*gradient.shape)
        above, below = (
            dense(replace(problem, **{name: getattr(problem, name) + h * direction})).O
            for h in (step, -step)
        )
        assert_close((gradient * direction).sum(), ((above - below) * dO).sum() / (2 * step))


def test_identical_keys_give_no_gradient_to_q(method, plain, dO):
    dQ = method(replace(plain, K=plain.K[:, :1].expand_as(plain.K)), dO).dQ
    assert dQ.abs().max() < 1e-13 < method(plain, dO).dQ.abs().min()


def test_padded_keys_have_no_influence_and_no_gradient(method, plain, dO):
    unpadded = method(plain.keys(slice(0, 7)), dO)
    plain.K[:, 7:], plain.V[:, 7:] = 1e4, -1e4
    dQ, dK, dV = method(replace(plain, mask=masks.key_padding(7)), dO)
    assert_close((dQ, dK[:, :7], dV[:, :7]), tuple(unpadded))
    assert not dK[:, 7:].any() and not dV[:, 7:].any()


def test_dk_sums_to_zero(method, problem, dO):
    assert method(problem, dO).dK.sum(1).abs().max() < 1e-13


def test_gradients_are_linear_in_do(method, problem, dO, randn):
    other = randn(*dO.shape)
    parts = zip(method(problem, dO), method(problem, other), strict=True)
    assert_close(list(method(problem, 2 * dO - 3 * other)), [2 * a - 3 * b for a, b in parts])


@settings(max_examples=30)
@given(rows=st.integers(1, 15), keys=st.integers(1, 15))
def test_tile_shape_changes_nothing(plain, dO, rows, keys):
    problem = replace(plain, mask=masks.window(4))
    assert_close(in_tiles(problem, dO, keys, rows), dense_backward(problem, dO))


def test_a_bound_on_memory_changes_nothing(problem, dO, monkeypatch):
    whole = dense_backward(problem, dO)
    monkeypatch.setattr(problem_module, "SCORES_AT_ONCE", 120)
    assert_close(dense_backward(problem, dO), whole)
    assert_close(tiled_backward(problem, dO, dense(problem)), whole)
