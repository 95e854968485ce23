"""Large results are computed a block at a time, and nothing but time and memory shows it."""

import math
from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode

from judge.budget.compare import compare
from judge.budget.derive import derive, derive_lazily
from judge.budget.ties import EXACTLY, Ties
from judge.challenge.call import case_elements, draw
from judge.challenge.catalogue import DATA_ROOT, load_challenge
from tests.budget.checks import assert_same, budget_of, normal

CATALOGUE = sorted(path.parent.name for path in (DATA_ROOT / "challenges").glob("*/challenge.yaml"))


def outputs_of(challenge):
    return [output.name for output in challenge.manifest.signature.outputs]


def budgets(challenge, call, **options):
    """With ties settled, since a position that is in doubt has no single budget."""
    reference, outputs = challenge.reference_impl, outputs_of(challenge)
    return derive(reference, call.arguments(), outputs, ties=Ties(EXACTLY), **options)


def small_cases(challenge, most):
    cases = challenge.suite(0).cases
    return [case for case in cases if case_elements(challenge.manifest, case) <= most]


def random_view(data, x):
    dim = data.draw(st.integers(0, x.ndim - 1))
    start = data.draw(st.integers(0, x.shape[dim] - 1))
    stride = data.draw(st.integers(1, 3))
    divisor = data.draw(st.sampled_from([n for n in range(1, 13) if x.numel() % n == 0]))
    views = [
        lambda t: t.movedim(dim, -1),
        lambda t: t[(slice(None),) * dim + (slice(start, None, stride),)],
        lambda t: t.reshape(divisor, -1),
        lambda t: t.reshape(-1, divisor),
        lambda t: t.unsqueeze(0).expand(2, *t.shape),
        lambda t: t.unfold(dim, min(2, t.shape[dim]), stride),
        lambda t: t.diagonal(0, 0, -1) if t.ndim > 1 else t,
    ]
    return data.draw(st.sampled_from(views))


@settings(max_examples=120)
@given(data=st.data(), block=st.integers(1, 40))
def test_any_chain_of_views_reads_the_right_elements(data, block):
    x = sample = normal(3, 4, 6)
    views = []
    for _ in range(data.draw(st.integers(1, 4))):
        views.append(random_view(data, sample))
        sample = views[-1](sample)

    def function(x):
        x = x / 3
        for view in views:
            x = view(x)
        return x

    blocked = budget_of(function, x, block=block)
    assert torch.equal(blocked.exact, function(x.double()))
    assert_same(blocked, budget_of(function, x))


@pytest.mark.long
@settings(max_examples=25)
@given(
    sizes=st.tuples(st.integers(1, 2), st.integers(1, 9), st.integers(1, 5)),
    block=st.integers(15, 120),
    repeated=st.booleans(),
)
def test_grouped_biased_attention_and_its_gradient(sizes, block, repeated):
    heads, rows, d = sizes
    q, k, bias = normal(2 * heads, rows, d), normal(heads, rows, d, seed=1), normal(2 * heads, rows)

    def function(q, k, bias):
        i, k = torch.arange(rows), k.repeat_interleave(2, 0)
        scores = q.half().float() @ k.mT + bias[:, (i[:, None] - i).abs()]
        scores.masked_fill_(i > i[:, None], -math.inf)
        p = scores.softmax(-1)
        return (p * (scores.exp() - p.square().sum(-1, keepdim=True))).mT @ q + p.half().float() @ k

    inputs = q, k[:, torch.arange(rows) % 2] if repeated and rows > 1 else k, bias
    assert_same(budget_of(function, *inputs, block=block), budget_of(function, *inputs))


@settings(max_examples=60)
@given(
    dim=st.integers(-3, 2),
    flipped=st.sets(st.integers(0, 2)),
    order=st.permutations(range(4)),
    block=st.integers(1, 12),
)
def test_joined_and_flipped_in_blocks(dim, flipped, order, block):
    def function(x):
        parts = [x, x / 3, (x > 0).narrow(dim, 0, 1), x.new_empty(0)]
        joined = torch.cat([parts[n] for n in order], dim)
        x += 1
        return joined.flip(list(flipped))

    x = normal(4, 5, 6)
    blocked = budget_of(function, x, block=block)
    assert torch.equal(blocked.exact, function(x.double()))
    assert_same(blocked, budget_of(function, x))


def test_a_deferred_result_keeps_the_operands_it_was_made_from():
    def function(x):
        x[0] = 1
        outer = x[:, None] * x
        x[1] = 100
        x *= 2
        return outer.sum(1) + x

    x = normal(6)
    torch.testing.assert_close(budget_of(function, x, block=8).exact, function(x.double()))


def test_a_long_loop_over_a_large_tensor_does_not_exhaust_the_stack():
    def function(x):
        for _ in range(400):
            x = x + 1
        return x

    assert budget_of(function, torch.zeros(4), block=2).exact.tolist() == [400] * 4


@pytest.mark.parametrize("name", CATALOGUE)
def test_the_catalogue_in_blocks(name):
    challenge = load_challenge(name)
    case = max(small_cases(challenge, 6000), key=lambda c: case_elements(challenge.manifest, c))
    call = draw(challenge.manifest, case, 0)
    blocked = budgets(challenge, call, block=900)
    for output, budget in budgets(challenge, call).items():
        assert_same(blocked[output], budget)


class Watch(TorchDispatchMode):
    """Counts the elements that the budget itself computes."""

    largest = total = 0

    @classmethod
    def _should_skip_dynamo(cls):
        return False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and not result.is_meta and not func.is_view:
            self.largest = max(self.largest, result.numel())
            self.total += result.numel()
        return result


@pytest.mark.parametrize(
    ("name", "lengths", "others"),
    [
        ("causal_attention", ["M"], {"d": 8}),
        ("softmax_attention_backward", ["M", "N"], {"d": 8}),
        ("distance_bias_attention", ["L"], {"H": 2, "d": 8}),
        ("banded_attention", ["num_queries", "num_keys"], {"num_heads": 2, "head_dim": 8}),
    ],
)
def test_no_score_matrix_is_held_and_work_grows_as_the_job_does(name, lengths, others):
    challenge, block, watches = load_challenge(name), 2**14, []
    timed = challenge.suite(0).performance
    for length in (200, 400):
        case = replace(timed, scalars={**timed.scalars, **others, **dict.fromkeys(lengths, length)})
        call = draw(challenge.manifest, case, 0)
        arguments = call.arguments()
        with Watch() as watch:
            derive(challenge.reference_impl, arguments, outputs_of(challenge), block=block)
        watches.append(watch)
    assert watches[1].largest <= 5 * block < 400**2
    assert watches[1].total < 4.6 * watches[0].total


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.flip(1).cumsum(1).flip(1),
        lambda x: torch.cat([torch.zeros_like(x[:, :1]), x[:, :-1].cumsum(1)], 1),
    ],
    ids=["reversed", "exclusive"],
)
def test_a_running_sum_is_never_held_whole(function):
    got = function(x := normal(200, 100))
    with Watch() as watch:
        assert compare(got, derive_lazily(function, [x], block=500)).passed
    assert watch.largest <= 500


@pytest.mark.gpu
@pytest.mark.parametrize("name", CATALOGUE)
def test_the_card_derives_what_the_cpu_does(name):
    challenge = load_challenge(name)
    for case in small_cases(challenge, 20000):
        on_host = budgets(challenge, draw(challenge.manifest, case, 0))
        call = draw(challenge.manifest, case, 0, "cuda")
        for output, budget in budgets(challenge, call, block=4096).items():
            expected = on_host[output]
            assert budget.exact.is_cuda
            assert compare(budget.exact.cpu(), expected).budget_used < 1e-3
            torch.testing.assert_close(
                budget.tolerance.cpu(), expected.tolerance, rtol=0.05, atol=1e-30
            )


@pytest.mark.gpu
@pytest.mark.parametrize("name", CATALOGUE)
def test_every_case_fits_well_within_8_gib(name):
    challenge = load_challenge(name)
    for case in challenge.suite(0).cases:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        derived = budgets(challenge, draw(challenge.manifest, case, 0, "cuda"))
        assert torch.cuda.max_memory_allocated() - before < 5 * 2**30, case.name
        assert all(budget.tolerance.isfinite().all() for budget in derived.values()), case.name
