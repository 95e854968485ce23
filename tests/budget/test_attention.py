"""The budget of attention against emulated kernels: fair on every family, and with teeth."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from judge.budget.derive import derive
from tests.budget import programs
from tests.budget.checks import HONEST, budget_of, used
from tests.budget.programs import attention, attention_in_half, families, half, online

NAMES = list(families(np.random.default_rng(0), 1, 3, 2))


def drawn(name, rows, keys, d, seed=0):
    return families(np.random.default_rng(seed), rows, keys, d)[name]


def budget_for(reference, arrays):
    q, k, v = map(torch.from_numpy, arrays)
    return derive(reference, {"Q": q, "K": k, "V": v, "O": torch.empty_like(q)}, ["O"])["O"]


def excesses(ways, reference, arrays):
    budget = budget_for(reference, arrays)
    shares = {name: used(way(*arrays), budget) for name, way in ways.items()}
    return {name: share for name, share in shares.items() if not share <= HONEST}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("sizes", [(24, 40, 128), (16, 300, 16), (4, 1500, 32)], ids=str)
def test_honest_kernels_fit(name, sizes):
    assert not excesses(programs.HONEST, attention, drawn(name, *sizes))


@pytest.mark.parametrize("name", NAMES)
def test_honest_half_kernels_fit(name):
    arrays = [half(x) for x in drawn(name, 8, 2048, 32)]
    assert not excesses(programs.HONEST_IN_HALF, attention_in_half, arrays)


@pytest.mark.long
@settings(max_examples=60)
@given(
    name=st.sampled_from(NAMES),
    sizes=st.tuples(st.integers(1, 20), st.integers(5, 150), st.integers(1, 70)),
    seed=st.integers(0, 2**20),
)
def test_honest_kernels_fit_at_any_size(name, sizes, seed):
    arrays = drawn(name, *sizes, seed)
    assert not excesses(programs.HONEST, attention, arrays)
    assert not excesses(programs.HONEST_IN_HALF, attention_in_half, [half(x) for x in arrays])


def test_lost_digits_exceed_the_budget_widely():
    q, k, v = arrays = drawn("normal", 32, 128, 64)
    budget = budget_for(attention, arrays)
    assert used(programs.two_pass(programs.tf32(q), programs.tf32(k), v), budget) > 50
    assert used(online(*arrays, 64, second=programs.one_tf32), budget) > 50
    assert used(online(*arrays, 64, second=programs.half_sums), budget) > 200
    assert used(programs.two_pass(q * np.float32((64 / 64.01) ** 0.5), k, v), budget) > 10


def test_faint_weights_that_split_halves_can_hold_may_not_be_lost():
    arrays = drawn("a sink with no value, 18 ahead", 8, 40, 64)
    got = online(*arrays, 64, second=programs.half_operands)
    assert used(got, budget_for(attention, arrays)) > 200


@pytest.mark.parametrize("name", ["normal", "V is K", "clusters 0.03 wide", "repeated keys"])
def test_honest_kernels_fit_where_most_keys_are_zeros(name):
    q, k, v = drawn(name, 8, 300, 64)
    assert not excesses(programs.HONEST, attention, [q, k * (np.arange(300)[:, None] % 20 == 0), v])


def test_masked_padding_widens_no_tolerance():
    def masked(Q, K, V, output):
        scores = (Q @ K.T).masked_fill(torch.arange(len(K)) >= 42, -torch.inf) / 8
        weights = torch.exp(scores - scores.amax(-1, keepdim=True))
        output.copy_(weights.bfloat16().float() @ V / weights.sum(-1, keepdim=True))

    q, k, v = drawn("normal", 4, 42, 64)
    padded = [q, *(np.pad(x, ((0, 4000), (0, 0))) for x in (k, v))]
    wide, narrow = (budget_for(masked, arrays).tolerance for arrays in (padded, [q, k, v]))
    assert torch.allclose(wide, narrow, rtol=0.01, atol=0)


def test_half_operands_do_not_allow_a_half_accumulator():
    """Zero-mean V shows it only narrowly; the next test shows it widely."""
    arrays = [half(x) for x in drawn("normal", 8, 2048, 32)]
    got = online(*arrays, 64, product=programs.half_operands, second=programs.half_sums)
    assert used(got, budget_for(attention_in_half, arrays)) > 2


@pytest.mark.filterwarnings("ignore:overflow")
def test_131072_keys_allow_half_weights_but_no_half_sums():
    rng = np.random.default_rng(0)
    q, k = rng.normal(size=(2, 8)) * [[1], [4]], rng.normal(size=(131072, 8))
    arrays = [half(x) for x in (q, k, rng.uniform(900, 1100, k.shape))]
    budget = budget_for(attention_in_half, arrays)
    assert used(online(*arrays, 4096, product=programs.half_operands), budget) <= HONEST
    assert used(programs.sdpa(*arrays, torch.half), budget) <= HONEST
    assert used(online(*arrays, 4096, second=programs.half_sums), budget) > 50


@pytest.mark.parametrize("keys", [3000, 100000])
def test_normalised_weights_may_be_subnormal_in_half_and_all_round_alike(keys):
    scores, v = torch.zeros(1, keys), torch.full((keys, 1), 1000.0)

    def function(scores, v):
        return scores.softmax(-1).half().float() @ v

    assert used(function(scores, v), budget_of(function, scores, v)) <= HONEST


@pytest.mark.parametrize("name", NAMES)
def test_row_sums_and_maxima_inherit_the_error_of_the_maximum(name):
    q, k, v = drawn(name, 32, 200, 32)

    def statistics(q, k):
        scores = q @ k.T / 32**0.5
        top = scores.amax(1, keepdim=True)
        return torch.cat([(scores - top).exp().sum(1, keepdim=True), top], 1)

    _, total, top = programs.online_parts(q, k, v, 16, prescale=True)
    budget = budget_of(statistics, torch.from_numpy(q), torch.from_numpy(k))
    assert used(np.hstack([total, top / programs.LOG2E]), budget) <= HONEST


def gradients(q, k, v, do):
    scale = q.shape[1] ** -0.5
    p = (q @ k.T * scale).softmax(-1)
    ds = p * (do @ v.T - (do * (p @ v)).sum(-1, keepdim=True))
    return torch.cat([ds @ k * scale, ds.T @ q * scale, p.T @ do])


def recomputed_gradients(q, k, v, do, product):
    """From a stored log-sum, with the scores computed again in the opposite order."""
    scale = np.float32(q.shape[1] ** -0.5)
    output, total, top = programs.online_parts(q, k, v, 32)
    scores = product(q[:, ::-1], k.T[::-1]) * (scale * programs.LOG2E)
    p = programs.fast_exp2(scores - (top + np.log2(total)))
    ds = p * (product(do, v.T) - (do * (output / total)).sum(1, keepdims=True))
    return np.vstack([product(ds, k) * scale, product(ds.T, q) * scale, product(p.T, do)])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("equal_rows", [False, True])
def test_a_backward_pass_that_recomputes_its_weights_fits(name, equal_rows):
    q, k, v = drawn(name, 150, 130, 32)
    do = drawn("normal", 150, 3, 32, seed=1)[0]
    arrays = [x[:1].repeat(150, 0) if equal_rows and len(x) == 150 else x for x in (q, k, v, do)]
    budget = budget_of(gradients, *map(torch.from_numpy, arrays))
    assert used(recomputed_gradients(*arrays, programs.in_order), budget) <= HONEST
    if name == "normal" and not equal_rows:
        assert used(recomputed_gradients(*arrays, programs.one_tf32), budget) > 30
