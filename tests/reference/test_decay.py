import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from reference import decay
from reference.decay import Decaying


def test_values_worked_by_hand():
    Q, K, V = (torch.tensor(x).view(1, 3, 1) for x in ([1.0, 1, 2], [1.0, 2, 1], [4.0, 2, 1]))
    # The last row: 2 · (1·4/4 + 2·2/2 + 1·1).
    assert decay.dense(Decaying(Q, K, V, 0.5))[0].flatten().tolist() == [4, 6, 8]


@settings(max_examples=40)
@given(gamma=st.floats(1e-30, 1), rows=st.integers(1, 14))
def test_every_honest_form_gives_the_same(randn, gamma, rows):
    problem = Decaying(randn(2, 13, 5), randn(2, 13, 5), randn(2, 13, 5), gamma)
    expected = decay.dense_baseline(problem)()
    assert_close(decay.recurrent(problem, rows)[0], expected)
    assert_close(decay.dense(problem, decay.by_logarithm)[0], expected, atol=1e-5, rtol=1e-5)
