"""A baseline that computed less than the challenge asks would flatter PyTorch."""

import pytest
import torch
from torch.testing import assert_close

from reference import pytorch
from reference.backward import dense_backward
from reference.forward import dense
from reference.problem import Attention


def test_forward_baselines_compute_attention(problem):
    expected = dense(problem).O
    assert_close(pytorch.sdpa_baseline(problem, torch.float64)()[0], expected)
    assert_close(pytorch.dense_baseline(problem)().view_as(expected), expected)


def test_a_group_as_rows_computes_attention(plain):
    expected = dense(plain).O.float()
    assert_close(pytorch.stacked_sdpa_baseline(plain)().reshape(expected.shape), expected)


@pytest.mark.parametrize("forward_is_timed", [False, True])
def test_backward_baselines_compute_the_gradients_on_every_call(problem, randn, forward_is_timed):
    Q, K, V, dO = (randn(2, 13, 5).float() for _ in range(4))
    single = Attention(Q, K, V, problem.mask, stated_scale=problem.stated_scale)
    expected = list(dense_backward(single, dO))
    with torch.no_grad():
        fused = pytorch.sdpa_backward_baseline(single, dO, forward_is_timed)
        plain = pytorch.dense_backward_baseline(single, dO)
        for _ in range(2):
            assert_close([gradient[0] for gradient in fused()], expected)
            assert_close(list(plain()), expected)
