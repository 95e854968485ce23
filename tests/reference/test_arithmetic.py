import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from reference import arithmetic


@given(st.floats(2**-10, 2**15, width=32), st.sampled_from([1, -1]))
def test_tf32_keeps_as_many_bits_as_half(size, sign):
    x = torch.tensor([sign * size])
    rounded = arithmetic.to_tf32(x)
    assert rounded == rounded.half().float()
    assert (rounded - x).abs() == (x.half().float() - x).abs()


def test_three_tf32_products_recover_float32(randn):
    a, b = randn(1, 20, 64).float(), randn(1, 64, 20).float()

    def error(product):
        return (product(a, b) - a.double() @ b.double()).norm()

    assert error(arithmetic.three_tf32_products) < 3 * error(torch.matmul)
    assert error(arithmetic.tf32_product) > 300 * error(torch.matmul)
    assert error(arithmetic.half_product) > 300 * error(torch.matmul)


def test_in_order_equals_a_loop_bit_for_bit(randn):
    a, b = randn(2, 3, 200).float(), randn(2, 200, 4).float()
    total = torch.zeros(2, 3, 4)
    for k in range(200):
        total += a[:, :, k, None] * b[:, None, k]
    assert torch.equal(arithmetic.in_order(a, b), total)


def test_a_half_sum_of_ones_stops_at_2048():
    ones = torch.ones(1, 1, 5000)
    assert arithmetic.HALF_SUMS.product(ones, ones.mT).item() == 2048


def test_a_large_product_is_sequential_in_its_last_rows(monkeypatch):
    monkeypatch.setattr(arithmetic, "SEQUENTIAL_TERMS", 6000)
    result = arithmetic.HALF_SUMS.product(torch.ones(2, 3, 3000), torch.ones(2, 3000, 1))
    np.testing.assert_array_equal(result[..., 0], [[3000, 3000, 3000], [3000, 2048, 2048]])
