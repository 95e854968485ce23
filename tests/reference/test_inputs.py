import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reference import inputs


def drawn(family, d=8, rows=40):
    arrays = family(np.random.default_rng(1), dict.fromkeys("QKV", (2, rows, d)))
    return arrays, arrays["Q"] @ arrays["K"].swapaxes(1, 2) / d**0.5


@settings(max_examples=30)
@given(st.sampled_from([-60000, -170, 170]), st.integers(2, 128))
def test_scores_lie_near_their_level_and_still_differ(level, d):
    _, scores = drawn(inputs.scores_near(level), d)
    assert np.abs(scores - level).max() < 10
    assert scores.std(-1).mean() > 0.4


def test_the_dominant_key_leads_every_row():
    _, scores = drawn(inputs.dominant_key(at=1))
    assert (scores[..., -1] - scores[..., :-1].max(-1)).min() > 30


@pytest.mark.parametrize("operand", [100, 10000])
def test_largest_values_reach_both_limits_with_small_scores(operand):
    arrays, scores = drawn(inputs.largest_values(operand))
    limits = [(x.min(), x.max()) for x in arrays.values()]
    assert limits == [(-operand, operand), (-operand, operand), (-10000, 10000)]
    assert np.abs(scores).max() < 10


@pytest.mark.parametrize("seen_by", [0, 2])
def test_huge_keys_score_nothing_with_the_rows_that_see_them(seen_by):
    _, scores = drawn(inputs.huge_last_keys(3, seen_by))
    assert (scores[..., -3:] == 0).all(axis=(0, 2)).tolist() == [False] * (40 - seen_by) + [
        True
    ] * seen_by
    assert scores[..., -3:].max() > 10000 > 10 > np.abs(scores[..., :-3]).max()


def test_repeated_rows():
    arrays, _ = drawn(inputs.independent(K=inputs.repeated(3)))
    assert [len(np.unique(head, axis=0)) for head in arrays["K"]] == [3, 3]


@pytest.mark.parametrize("shape", [(9, 3, 4), (9, 12)])
def test_heads_inside_keeps_each_heads_structure(shape):
    family = inputs.heads_inside(inputs.dominant_key(at=0), "h")
    K = family(np.random.default_rng(1), dict.fromkeys("QKV", shape), {"h": 3})["K"].reshape(
        9, 3, 4
    )
    assert (K[0, :, 0] > 0).all() and not K[1:, :, 0].any()
