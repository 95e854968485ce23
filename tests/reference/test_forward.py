from dataclasses import replace
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from reference import masks, pytorch
from reference import problem as problem_module
from reference.forward import dense, sequential, split_keys, tiled
from reference.problem import Attention

METHODS = {
    "dense": dense,
    "tiled": partial(tiled, keys=3, rows=4),
    "split_keys": partial(split_keys, splits=4),
    "sequential": sequential,
}


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


def test_the_values_worked_by_hand(method, by_hand):
    O, l, m = (x[0].flatten().tolist() for x in method(by_hand))
    assert pytest.approx([1.537882842, 2.537882842, 2.462117157, 3.462117157], abs=1e-9) == O
    assert l == pytest.approx([1.367879441] * 2, abs=1e-9)
    assert m == [1, 1]


def test_agrees_with_sdpa(method, problem, torch_attention):
    assert_close(method(problem).O, torch_attention(problem))


def test_l_and_m_reproduce_p_whose_rows_sum_to_one(method, problem):
    _, l, m = method(problem)
    P = torch.exp(problem.scores() - m[..., None]) / l[..., None]
    assert_close(P, torch.softmax(problem.scores(), dim=-1))
    assert_close(P.sum(-1), torch.ones_like(l))
    assert_close(m, problem.scores().amax(-1))


def test_identical_keys_give_the_mean_of_v(method, plain):
    O = method(replace(plain, K=plain.K[:, :1].expand_as(plain.K))).O
    assert_close(O, plain.V.mean(1, keepdim=True).repeat_interleave(2, dim=0).expand_as(O))


def test_a_dominant_key_selects_its_row(method, plain):
    plain.Q[..., 0], plain.K[..., 0], plain.K[:, 9, 0] = 1, 0, 200
    O = method(plain).O
    assert_close(O, plain.V[:, 9:10].repeat_interleave(2, dim=0).expand_as(O))


@pytest.mark.parametrize("level", [-1000.0, 1000.0])
def test_scores_of_a_thousand_stay_finite_in_float32(method, plain, level):
    single = Attention(plain.Q.float(), plain.K.float(), plain.V.float(), masks.window(4))
    shifted = method(replace(single, bias=lambda i, j: torch.tensor(level)))
    assert_close(shifted.O, method(single).O, atol=1e-3, rtol=0)
    assert_close(shifted.m, method(single).m + level)


@given(rows=st.integers(1, 15), keys=st.integers(1, 15))
def test_tile_shape_changes_nothing(plain, rows, keys):
    problem = replace(plain, mask=masks.window(3, sinks=1), bias=masks.linear_bias(0.5))
    assert_close(tiled(problem, keys, rows), dense(problem))
    assert_close(split_keys(problem, keys), dense(problem))


def test_a_bound_on_memory_changes_nothing(method, problem, monkeypatch):
    whole = method(problem)
    monkeypatch.setattr(problem_module, "SCORES_AT_ONCE", 120)
    assert len(problem.row_blocks()) > 1
    assert_close(method(problem), whole)
    assert_close(pytorch.sdpa(problem, torch.float64), whole.O)


def test_causal_equals_attention_over_each_prefix(method, plain):
    O = method(replace(plain, mask=masks.causal)).O
    for i in range(plain.M):
        prefix = Attention(plain.Q[:, i : i + 1], plain.K[:, : i + 1], plain.V[:, : i + 1])
        assert_close(O[:, i : i + 1], dense(prefix).O)


def test_padded_keys_have_no_influence(method, plain):
    unpadded = dense(plain.keys(slice(0, 7)))
    plain.K[:, 7:], plain.V[:, 7:] = 1e4, -1e4
    assert_close(method(replace(plain, mask=masks.key_padding(7))), unpadded)
