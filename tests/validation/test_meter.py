import math

import pytest
import torch

from judge.records.errors import Skip
from judge.validation.meter import TooLarge, WorkMeter


def profile(work):
    with WorkMeter(math.inf, math.inf) as meter:
        work()
    return meter.profile


@pytest.mark.parametrize(
    ("work", "longest"),
    [
        (lambda x: x @ x.T, 50),
        (lambda x: x.T @ x, 6),
        (lambda x: x.softmax(1), 50),
        (lambda x: x.sum(), 300),
        (lambda x: x.var(0), 6),
        (lambda x: torch.nn.functional.layer_norm(x, (50,)), 50),
        (lambda x: torch.nn.functional.conv1d(x[None], x[None, :, :3]), 18),
        (lambda x: torch.fft.fft2(x), 300),
        (lambda x: x + x, 1),
    ],
)
def test_it_finds_the_longest_sum(work, longest):
    x = torch.ones(6, 50)
    assert profile(lambda: work(x)).longest_sum == longest


def test_only_rounding_to_a_narrow_type_declares_an_allowance():
    wide, narrow = torch.ones(3, 3), torch.ones(3, 3).to(torch.float8_e4m3fn)
    assert profile(wide.half).narrow_unit == 2**-11
    assert profile(lambda: wide.bfloat16().half()).narrow_unit == 2**-8
    assert profile(lambda: narrow.clone().copy_(wide)).narrow_unit == 2**-4
    assert not profile(lambda: narrow.T.contiguous()[1:].half().float() * 2).narrow_unit


def test_a_product_is_clean_while_no_sum_takes_in_a_rounded_value():
    x = torch.ones(6, 50)
    assert profile(lambda: (x @ x.T).relu().bfloat16()).longest_clean_product == 50
    assert profile(lambda: (x @ x.T).bfloat16().float() @ x).longest_clean_product == 0


@pytest.mark.parametrize(
    "work", [lambda x: x @ x.T, lambda x: x - x.T, lambda x: torch.ones(len(x), len(x))]
)
def test_a_huge_tensor_is_refused_before_it_is_made(work):
    column = torch.ones(1, 1).expand(2**24, 1)
    with pytest.raises(TooLarge), WorkMeter(math.inf, 2**30):
        work(column)


def test_a_loop_of_tiny_operations_meets_the_limit():
    x = torch.zeros(1)
    with pytest.raises(Skip, match="work limit"), WorkMeter(1e6, math.inf):
        while True:
            x += 1
    assert x.item() < 100
