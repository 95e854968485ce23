"""Which cases are drawn. Nothing here runs a kernel."""

import math
from functools import cache
from itertools import product

import numpy as np
import pytest

from judge import Case, normal
from judge.challenge.call import case_elements, case_scalars
from judge.challenge.catalogue import challenge_names, load_challenge
from judge.challenge.drawn.families import find_families
from judge.challenge.drawn.plan import CHEAP, COSTLIER, plan_cases

loaded = cache(load_challenge)


def planned(name, seed=1):
    challenge = loaded(name)
    return plan_cases(challenge.manifest, challenge.suite(seed), seed)


@pytest.mark.parametrize("name", challenge_names())
def test_drawn_sizes_keep_the_limits_and_near_the_written_cost(name):
    manifest, cases = loaded(name).manifest, planned(name)

    def elements(case):
        return sum(math.prod(t.shape(case.scalars)) for t in manifest.signature.tensors)

    assert len(cases) > (30 if len(manifest.signature.scalars) > 1 else 20)
    assert all(manifest.limits.admit(case_scalars(manifest, case)) for case in cases)
    sizes = list(map(elements, cases))
    assert sizes == sorted(sizes)
    assert sizes[-1] <= max(COSTLIER * max(map(elements, loaded(name).suite(1).cases)), CHEAP[0])


def test_a_seed_replays_them_and_another_draws_others():
    first, again, other = (
        [case.scalars for case in planned("causal_attention", seed)] for seed in (1, 1, 2)
    )
    assert first == again != other


@pytest.mark.parametrize("seed", range(10))
def test_every_seed_has_the_awkward_sizes_and_ratios(seed):
    cases = [case.scalars for case in planned("decode_attention", seed)]
    groups = {c["num_q_heads"] // c["num_kv_heads"] for c in cases if c["num_kv_heads"] > 1}
    for tile in (4, 8, 16):
        assert any(group > tile and group % tile for group in groups)
    for tile in (32, 64, 128):
        assert any(c["cache_len"] > tile and c["cache_len"] % tile == 1 for c in cases)
        assert any(c["cache_len"] % tile == 0 for c in cases)


def test_each_family_meets_each_mode_and_kind_of_shape():
    suite = loaded("flash_attention_forward").suite(1)
    drawn = plan_cases(loaded("flash_attention_forward").manifest, suite, 1)
    families = find_families([suite.performance, *suite.functional, *drawn])
    assert len(families) > 10
    kinds = [lambda n: n <= 8, lambda n: n % 16 == 0, lambda n: n > 16 and n % 16]
    for family, mask, kind in product(families, range(4), kinds):
        assert any(c.scalars["mask"] == mask and c.scalars["N"] > 8 for c, _ in family.uses)
        assert any(kind(case.scalars["M"]) for case, _ in family.uses)


@pytest.mark.parametrize("seed", range(3))
def test_every_seed_has_the_corners_and_the_largest_written_sizes(seed):
    cases = planned("grouped_query_attention", seed)
    assert any(c.scalars["num_q_heads"] * c.scalars["seq_len"] > 65535 for c in cases)
    sparse = [case.scalars for case in cases if case.pattern and case.pattern.name == "sparse"]
    manifest, suite = (
        loaded("grouped_query_attention").manifest,
        loaded("grouped_query_attention").suite(seed),
    )
    largest = max(suite.cases, key=lambda case: case_elements(manifest, case))
    assert largest.scalars in sparse and suite.performance.scalars in sparse


def test_two_sizes_pass_a_blocks_threads_at_once():
    (case,) = (case for case in planned("decaying_causal_attention") if case.weighty)
    assert 128 < case.scalars["seq_len"] <= 160 and 128 < case.scalars["d_model"] <= 160


def test_a_wide_row_meets_a_long_loop_and_many_blocks():
    wide = [c.scalars for c in planned("decode_attention") if 128 < c.scalars["head_dim"] <= 160]
    assert any(160 < c["cache_len"] < 256 and c["num_q_heads"] > 1 for c in wide)
    assert any(128 < c["batch"] * c["num_q_heads"] < 256 for c in wide)


def test_a_long_size_comes_just_under_its_limit():
    assert any(case.scalars["N"] == 32767 for case in planned("rms_norm"))


def test_values_lie_far_apart_in_a_long_row_where_limits_bound_them():
    def spread(name):
        return [c.scalars for c in planned(name) if c.pattern and c.pattern.name == "spread"]

    assert any(scalars["cache_len"] > 1024 for scalars in spread("decode_attention"))
    assert not spread("softmax")


def kept(make, sizes=((8, 4), (100, 7), (50, 30))):
    cases = [Case(str(n), "", {"N": n, "B": b, "f": 1 / n}, make(n, b)) for n, b in sizes]
    return {frozenset(held) for family in find_families(cases) for _, held in family.uses}


def below(limit):
    return {"x": lambda rng, shape: rng.integers(limit, size=shape)}


def from_table(table):
    return {"x": lambda rng, shape: rng.choice(table, shape)}


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda n, b: {"x": normal()}, ""),
        (lambda n, b: below(1000), ""),
        (lambda n, b: lambda rng, shapes, scalars: {"x": rng.integers(scalars["B"], size=9)}, ""),
        (lambda n, b: below(b), "B"),
        (lambda n, b: {"x": lambda rng, shape, top=n: rng.integers(top, size=shape)}, "N"),
        (lambda n, b: below(float(np.float16(1 / n))), "f"),
        (lambda n, b: below(n * b // 2), "NBf"),
        (lambda n, b: from_table(np.arange(b)), "NBf"),
    ],
)
def test_a_scalar_that_a_draw_may_count_on_stays_as_written(make, names):
    assert kept(make) == {frozenset(names)}


def test_high_lower_limits_do_not_hide_the_small_sizes():
    """A page has at least 16 × 64 elements. A search that takes it for one runs out of tries."""
    written = [case.scalars for case in loaded("paged_attention").suite(1).cases]
    patterned = [case for case in planned("paged_attention") if case.pattern]
    assert sum(case.scalars not in written for case in patterned) > len(patterned) / 2
