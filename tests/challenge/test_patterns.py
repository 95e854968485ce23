"""A pattern stays within each draw's range, and the generator's own code still shapes it."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from judge import normal, uniform
from judge.challenge.patterns import LEAD, REACH, SPREAD, patterns, varying

PATTERNS = {pattern.name: pattern for pattern in patterns(1, any_scale=False)}


def drawn(name, draw, seed=0):
    with torch.random.fork_rng(), varying(np.random.default_rng(seed), PATTERNS[name]) as rng:
        torch.manual_seed(seed)
        values = draw(rng)
    return values.double().numpy() if isinstance(values, torch.Tensor) else values


@settings(max_examples=60)
@given(
    st.sampled_from(list(PATTERNS)),
    st.integers(-1000, 1000),
    st.integers(1, 1000),
    st.lists(st.integers(0, 9), max_size=3).map(tuple),
)
def test_every_way_of_drawing_keeps_its_range_and_shape(name, low, width, shape):
    high = low + width
    for draw in (
        lambda rng: uniform(low, high)(rng, shape),
        lambda rng: rng.uniform(low, high, shape),
        lambda rng: rng.random(shape) * width + low,
        lambda rng: rng.integers(low, high, shape, np.int16),
        lambda rng: torch.empty(shape).uniform_(low, high),
        lambda rng: torch.empty(shape, dtype=torch.double).uniform_(low, to=high),
        lambda rng: torch.randint(low, high, shape),
        lambda rng: torch.randint(low, high=high, size=shape),
        lambda rng: torch.randint(width, shape, dtype=torch.int32) + low,
        lambda rng: torch.randint_like(torch.empty(shape), low, high),
    ):
        values = np.asarray(drawn(name, draw))
        assert values.shape == shape and ((low <= values) & (values <= high)).all()


@pytest.mark.parametrize("name", PATTERNS)
def test_the_top_of_a_range_is_never_drawn(name):
    assert drawn(name, lambda rng: rng.integers(7, size=500)).max() <= 6
    assert drawn(name, lambda rng: torch.randint(7, (500,))).max() <= 6
    assert drawn(name, lambda rng: rng.random(500, np.float32)).max() < 1
    assert drawn(name, lambda rng: torch.rand(500, dtype=torch.bfloat16)).max() < 1


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: normal(5, 2)(rng, (4096,)),
        lambda rng: rng.normal(5, 2, 4096),
        lambda rng: torch.randn(4096) * 2 + 5,
        lambda rng: torch.empty(4096).normal_(5, std=2),
        lambda rng: torch.normal(5, 2, (4096,)),
    ],
)
def test_a_normal_draw_follows_the_pattern_within_its_reach(draw):
    values = drawn("band", draw)
    assert 5 + 2 * REACH - 0.6 < values.min() < values.max() <= 5 + 2 * REACH


def test_each_pattern_is_what_its_name_says():
    x = {name: drawn(name, lambda rng: uniform(-20, 20)(rng, (64, 4096))) for name in PATTERNS}
    assert x["band"].min() > 18 and x["low_band"].max() < -18
    assert 0 < np.count_nonzero(x["sparse"]) < 300 and x["sparse"][-1, -1] and x["sparse"][0, 0]
    assert set(np.unique(x["whole"])) == set(range(-4, 5))
    assert len(set(np.sign(np.diff(x["sorted"].ravel()))) - {0}) == 1
    assert len(np.unique(x["repeated"])) == 3
    assert 0.019 < np.abs(x["faint"]).max() < 0.02
    assert set(np.diff(np.flatnonzero(x["strided"] > 10))) == {1024}
    leaders = np.sort(x["dominant"])[:, -2:]
    assert np.diff(leaders) == pytest.approx(LEAD, abs=0.1)


def test_spreading_widens_a_normal_draw_and_keeps_a_uniform_ones_range():
    with varying(np.random.default_rng(0), SPREAD) as rng:
        wide, bounded = rng.normal(5, 2, 2**16), rng.uniform(1, 3, 2**16)
    assert wide.std() == pytest.approx(128, rel=0.02) and wide.mean() == pytest.approx(5, abs=2)
    assert 1 <= bounded.min() < bounded.max() < 3


@pytest.mark.parametrize("name", PATTERNS)
def test_structure_that_comes_after_the_draw_is_kept(name):
    assert (np.diff(drawn(name, lambda rng: torch.rand(99).sort().values)) >= 0).all()
    assert drawn(name, lambda rng: torch.randn(9, 9).softmax(1)).sum(1) == pytest.approx(1, 1e-5)
    assert sorted(drawn(name, lambda rng: rng.permutation(99))) == list(range(99))
    assert len(set(drawn(name, lambda rng: rng.choice(999, 99, replace=False)))) == 99


def test_a_generator_that_draws_until_it_is_content_ends():
    def distinct(rng):
        while len(set(values := rng.random(9))) < 9:
            pass
        return values

    assert len(set(drawn("repeated", distinct))) == 9
