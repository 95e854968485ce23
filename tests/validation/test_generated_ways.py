import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from judge.records.precision import Precision
from judge.validation.generated_ways import RoundedProducts, RunningSums, to_tf32

F = torch.nn.functional
OPERATIONS = {
    "mm": lambda x: x[0] @ x[1].T,
    "bmm": lambda x: x @ x.mT,
    "folded matmul": lambda x: x @ x[0].T,
    "mv": lambda x: x[0] @ x[1, 0],
    "dot": lambda x: x[0, 0] @ x[1, 0],
    "einsum": lambda x: torch.einsum("bik,bjk->bij", x, x),
    "linear": lambda x: F.linear(x[0], x[1], x[0, :, 0]),
    "scaled addmm": lambda x: torch.addmm(x[0, :, 0], x[0], x[1].T, beta=2, alpha=3),
    "out": lambda x: torch.matmul(x[0], x[1].T, out=x.new_empty(x.shape[1], x.shape[1])),
    "sum": lambda x: x.sum(),
    "sum of a dimension": lambda x: x.sum(-1),
    "sum of two, kept": lambda x: x.sum((2, 0), keepdim=True),
    "mean": lambda x: x.mean(),
    "mean of a dimension": lambda x: x.mean(1, keepdim=True),
    "softmax": lambda x: x.softmax(-1),
}


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("backward", [False, True])
def test_reordered_sums_compute_the_same_function(name, backward):
    x = torch.randn(2, 5, 37, generator=torch.Generator().manual_seed(0))
    with RunningSums(torch.float32, backward) as mode:
        got = OPERATIONS[name](x)
    assert mode.applied
    torch.testing.assert_close(got, OPERATIONS[name](x.double()).float(), atol=1e-4, rtol=1e-5)


def test_the_order_of_a_sum_really_changes():
    terms = torch.tensor([2.0**24, 1, 1, 1, 1])
    with RunningSums(torch.float32):
        forward = terms.sum()
    with RunningSums(torch.float32, backward=True):
        backward = terms.sum()
    assert (forward.item(), backward.item()) == (2**24, 2**24 + 4)


def test_a_half_accumulator_stalls():
    ones = torch.ones(8)
    with RunningSums(torch.float16):
        total = torch.tensor([2048.0, 1, 1, 1, 1, 1, 1, 1]) @ ones
    assert total.item() == 2048


def test_integer_and_double_sums_are_left_alone():
    with RunningSums(torch.float16) as mode:
        assert torch.full((9,), 4097).sum().item() == 9 * 4097
        assert torch.full((9,), 4097.0).double().sum().item() == 9 * 4097
    assert not mode.applied


@given(st.floats(min_value=2.0**-100, max_value=2.0**100, width=32), st.sampled_from([-1, 1]))
def test_tf32_keeps_eleven_significant_bits(size, sign):
    fraction, exponent = math.frexp(size)
    expected = sign * math.ldexp(np.floor(fraction * 2**11 + 0.5), exponent - 11)
    assert to_tf32(torch.tensor([sign * size])).item() == expected


def test_tf32_reaches_products_and_convolutions():
    x = torch.full((1, 1, 1), 1 + 2.0**-12)
    with RoundedProducts(Precision.TF32, always=True):
        assert (x @ x).item() == F.conv1d(x, x).item() == 1


def test_tf32_does_not_apply_to_operands_that_it_holds_exactly():
    x = torch.randn(4, 4).half().float()
    with RoundedProducts(Precision.TF32) as mode:
        x @ x
    assert not mode.applied


def test_an_fp8_product_keeps_its_scales_and_bias():
    generator = torch.Generator().manual_seed(0)
    a, b = (torch.randn(16, 64, generator=generator).to(torch.float8_e4m3fn) for _ in "ab")
    scales, bias = (torch.tensor(2.0), torch.tensor(3.0)), torch.arange(16.0)
    with RunningSums(torch.float32) as mode:
        got = torch._scaled_mm(a, b.T, *scales, bias, out_dtype=torch.float32)
    assert mode.applied
    torch.testing.assert_close(got, 6 * a.float() @ b.float().T + bias, atol=1e-4, rtol=1e-5)
