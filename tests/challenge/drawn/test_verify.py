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


def test_a_fault_that_plain_draws_miss_is_caught_and_repeats():
    with pytest.raises(AssertionError, match="bottom of their range") as first:
        judge.verify(maximum_starts_at_zero, softmax, scores)
    seed = int(re.search(r"seed=(\d+)", str(first.value))[1])
    with pytest.raises(AssertionError) as again:
        judge.verify(maximum_starts_at_zero, softmax, scores, seed=seed)
    assert str(again.value) == str(first.value)


def test_a_varied_draw_without_a_finite_answer_is_left_out():
    def kernel(x):
        assert x.all()
        return 1 / x

    judge.verify(kernel, torch.reciprocal, lambda: torch.randn(500), seed=1)


def test_a_module_is_left_as_it_was():
    norm = torch.nn.BatchNorm1d(4)
    judge.verify(torch.nn.BatchNorm1d(4), norm, lambda: [torch.randn(30, 4)], seed=1)
    assert norm.num_batches_tracked == 0


def test_the_kernels_own_error_names_the_draw():
    with pytest.raises(ZeroDivisionError, match="Draw 1, which seed=3 repeats"):
        judge.verify(lambda x: 1 // 0, softmax, scores, seed=3)
    with pytest.raises(judge.BadInput, match="three functions"):
        judge.verify(scores(), softmax, scores)
