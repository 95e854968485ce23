import random
import re

import pytest
import torch

import judge


def softmax(x):
    return x.softmax(-1)


def scores():
    return torch.empty(random.randint(1, 5), random.randint(40, 90)).uniform_(-200, 200)


def maximum_starts_at_zero(x):
    weights = (x - x.amax(-1, keepdim=True).clamp(min=0)).exp()
    return weights / weights.sum(-1, keepdim=True)


def test_a_right_kernel_passes_and_the_callers_generators_stay():
    before, seen = (torch.get_rng_state(), random.getstate()), []
    judge.verify(lambda x: seen.append(x.clone()) or x.copy_(softmax(x)), softmax, scores, seed=1)
    assert len({x.shape for x in seen}) > 8
    assert torch.equal(before[0], torch.get_rng_state()) and before[1] == random.getstate()


@pytest.mark.parametrize(
    ("seed", "pattern"), [(1, "bottom of their range"), (1994666054, "The values are sorted")]
)
def test_a_fault_that_plain_draws_miss_is_caught(seed, pattern):
    """Sorting leaves a row of negative values too, and that draw may be the smaller."""
    with pytest.raises(AssertionError, match=pattern):
        judge.verify(maximum_starts_at_zero, softmax, scores, seed=seed)


def test_the_seed_in_a_failure_repeats_it():
    with pytest.raises(AssertionError) as first:
        judge.verify(maximum_starts_at_zero, softmax, scores)
    seed = int(re.search(r"seed=(\d+)", str(first.value))[1])
    with pytest.raises(AssertionError) as again:
        judge.verify(maximum_starts_at_zero, softmax, scores, seed=seed)
    assert str(again.value) == str(first.value)


def test_the_smallest_draw_that_fails_is_reported():
    failed = []

    def kernel(x):
        failed.append(x.numel()) if x.shape[1] % 2 else None
        return softmax(x) + x.shape[1] % 2

    with pytest.raises(AssertionError) as failure:
        judge.verify(kernel, softmax, scores, seed=1)
    assert len(failed) > 1 and failed == sorted(failed, reverse=True)
    assert f"of {failed[-1]}" in str(failure.value)


def test_a_varied_draw_without_a_finite_answer_is_left_out():
    def kernel(x):
        assert x.all()
        return 1 / x

    judge.verify(kernel, torch.reciprocal, lambda: torch.randn(500), seed=1)


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)])
def test_a_module_is_left_as_it_was(wrap):
    norm = torch.nn.BatchNorm1d(4)
    judge.verify(torch.nn.BatchNorm1d(4), wrap(norm), lambda: [torch.randn(30, 4)], seed=1)
    assert norm.num_batches_tracked == 0 and not norm.running_mean.any()


def test_a_backward_pass_meets_the_patterns_too():
    layer, seen = torch.nn.Linear(4, 4), []

    def gradient(x):
        layer(x).tanh().sum().backward()
        return x.grad

    def kernel(x):
        seen.append(x)
        return (1 - layer(x).tanh().square()) @ layer.weight

    judge.verify(kernel, gradient, lambda: torch.randn(9, 4, requires_grad=True), seed=1)
    assert len(seen) > 8 and layer.weight.grad is None


def test_the_kernel_gets_the_strides_that_were_drawn():
    def takes_rows_as_packed(x):
        return x.as_strided(x.shape, (x.shape[1], 1)).exp()

    with pytest.raises(AssertionError, match="rows 1-3"):
        judge.verify(takes_rows_as_packed, torch.exp, lambda: torch.randn(4, 9)[:, :5], seed=1)


def test_the_kernels_own_error_names_the_draw():
    with pytest.raises(ZeroDivisionError, match="Draw 1, which seed=3 repeats"):
        judge.verify(lambda x: 1 // 0, softmax, scores, seed=3)
    with pytest.raises(judge.BadInput, match="three functions"):
        judge.verify(scores(), softmax, scores)
    with pytest.raises(judge.BadInput, match="seed"):
        judge.verify(softmax, softmax, scores, seed=-1)
