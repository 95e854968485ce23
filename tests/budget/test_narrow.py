"""Less than float32: what a precision allows, and bfloat16, fp8 and bool tensors."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from judge.records.precision import Precision
from tests.budget import programs
from tests.budget.checks import HONEST, assert_same, budget_of, normal, used

ROUNDINGS = {
    Precision.TF32: programs.tf32,
    Precision.FLOAT16: programs.half,
    Precision.BFLOAT16: programs.bfloat,
}
OPERANDS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "positive": lambda rng, shape: rng.uniform(0, 1, shape),
    "constant": lambda rng, shape: rng.uniform(1, 2, (shape[0], 1)) * np.ones(shape),
    "periodic": lambda rng, shape: rng.normal(size=(shape[0], 3))[:, np.arange(shape[1]) % 3],
    "subnormal in half": lambda rng, shape: rng.normal(size=shape) * 1e-6,
}
FP8 = [torch.float8_e4m3fn, torch.float8_e5m2]
each_precision = pytest.mark.parametrize("precision", ROUNDINGS)


def operands(kind, length, dtype=torch.float32):
    rng = np.random.default_rng(0)
    a, b = (torch.from_numpy(OPERANDS[kind](rng, (rows, length))).to(dtype) for rows in (32, 16))
    return a, b.T


def arrays(*tensors):
    return [tensor.float().numpy() for tensor in tensors]


def ways_to_narrow(precision):
    return ROUNDINGS[precision], programs.cut_to_tf32


@each_precision
@pytest.mark.parametrize("kind", OPERANDS)
@pytest.mark.parametrize("length", [1, 40, 2048])
def test_operands_may_be_rounded_or_cut(precision, kind, length):
    budget = budget_of(torch.mm, *operands(kind, length), precision=precision)
    for narrow in ways_to_narrow(precision):
        product = programs.on_tensor_cores(narrow, 16, card="Ampere and Ada")
        assert used(product(*arrays(*operands(kind, length))), budget) <= HONEST


@pytest.mark.parametrize(
    ("kind", "needed", "stricter"),
    [
        ("normal", Precision.TF32, Precision.FLOAT32),
        ("subnormal in half", Precision.FLOAT16, Precision.TF32),
        ("normal", Precision.BFLOAT16, Precision.FLOAT16),
    ],
)
def test_a_stricter_precision_refuses_them(kind, needed, stricter):
    a, b = map(ROUNDINGS[needed], arrays(*operands(kind, 256)))
    assert used(a @ b, budget_of(torch.mm, *operands(kind, 256), precision=stricter)) > 2


@each_precision
def test_sums_stay_float32_and_no_term_may_be_lost(precision):
    a, b = operands("positive", 2048)
    budget = budget_of(torch.mm, a, b, precision=precision)
    assert used(programs.half_sums(*arrays(a, b)), budget) > 10
    a, b = operands("normal", 256)
    assert used(a[:, 1:] @ b[1:], budget_of(torch.mm, a, b, precision=precision)) > 10


def test_an_operand_that_overflows_half_is_not_excused():
    a, b = operands("normal", 8)
    a *= 1e5
    assert used(a.half().float() @ b, budget_of(torch.mm, a, b, precision="float16")) > 1e6


@each_precision
def test_a_precision_changes_nothing_without_a_product(precision):
    def function(x):
        return F.layer_norm(x, [50]).softmax(1).cumsum(1) + x.half().float().sum()

    x = normal(4, 50)
    assert_same(budget_of(function, x), budget_of(function, x, precision=precision))


@each_precision
def test_small_whole_numbers_still_multiply_exactly(precision):
    def function(n):
        return (n.float() @ n.float().T).int()

    n = (normal(6, 50) * 20).int()
    assert torch.equal(budget_of(function, n, precision=precision).exact, function(n).double())


@each_precision
def test_operands_that_the_type_holds_get_nothing_unless_they_may_be_scaled_first(precision):
    a, b = (x.float() for x in operands("normal", 64, torch.float8_e4m3fn))
    for function in (torch.mm, lambda a, b: a @ b + 0.1):
        assert_same(budget_of(function, a, b), budget_of(function, a, b, precision=precision))
    budget = budget_of(lambda a, b: a @ b / 8, a, b, precision=precision)
    scaled = ROUNDINGS[precision](a.numpy() * (programs.LOG2E / 8))
    assert 0.05 < used(scaled @ b.numpy() / programs.LOG2E, budget) <= HONEST


@each_precision
def test_attention_may_round_the_operands_of_both_products(precision):
    def function(*qkv):
        return F.scaled_dot_product_attention(*(x[None, None] for x in qkv))[0, 0]

    for name, qkv in programs.families(np.random.default_rng(0), 8, 300, 32).items():
        budget = budget_of(function, *map(torch.from_numpy, qkv), precision=precision)
        for narrow in ways_to_narrow(precision):
            product = programs.on_tensor_cores(narrow, 16)
            got = programs.online(*qkv, 64, product=product, prescale=True)
            assert used(got, budget) <= HONEST, name


@each_precision
@pytest.mark.parametrize(
    "after", [lambda y: y, lambda y: y.mean((2, 3)), lambda y: F.max_pool2d(y, 2).mean(2).mean(2)]
)
def test_a_mean_over_a_convolution_keeps_the_error_of_its_weights(precision, after):
    x, weight = normal(2, 4, 40, 40).abs(), normal(16, 4, 3, 3, seed=1)
    budget = budget_of(lambda *given: after(F.conv2d(*given)), x, weight, precision=precision)
    for narrow in ways_to_narrow(precision):
        narrowed = (torch.from_numpy(narrow(each)) for each in arrays(x, weight))
        assert used(after(F.conv2d(*narrowed)), budget) <= HONEST
    assert budget.tolerance.median() < 0.03 * budget.exact.std()


def test_blocks_change_nothing_at_a_narrow_precision():
    def function(x):
        return ((x @ x.T).softmax(1) @ x).sum(0)

    options = {"precision": Precision.FLOAT16}
    x = normal(9, 5)
    assert_same(budget_of(function, x, **options), budget_of(function, x, block=20, **options))


@pytest.mark.parametrize("dtype", [torch.bfloat16, *FP8])
@pytest.mark.parametrize("kind", ["normal", "positive"])
@pytest.mark.parametrize("length", [64, 2048])
def test_narrow_inputs_need_float32_sums(dtype, kind, length):
    a, b = operands(kind, length, dtype)
    budget = budget_of(lambda a, b: a.float() @ b.float(), a, b)
    for card in programs.CARDS:
        product = programs.on_tensor_cores(lambda x: x, 16, card=card)
        assert used(product(*arrays(a, b)), budget) <= HONEST
    assert used(programs.half_sums(*arrays(a, b)), budget) > 20


def test_a_product_of_bfloat16_may_be_asked_for_in_float32():
    a, b = operands("normal", 64, torch.bfloat16)
    budget = budget_of(lambda a, b: torch.mm(a, b, out_dtype=torch.float32), a, b)
    assert_same(budget, budget_of(lambda a, b: a.float() @ b.float(), a, b))


@pytest.mark.parametrize("dtype", [torch.bfloat16, *FP8])
def test_a_narrow_output_is_allowed_its_rounding(dtype):
    a, b = (x * 2.0 ** torch.arange(-8, 0).repeat(8) for x in (normal(32, 64), normal(16, 64)))
    for function in (lambda a, b: (a * 3).to(dtype), lambda a, b: (a @ b.T).to(dtype)):
        assert 0.1 < used(function(a, b), budget_of(function, a, b)) <= HONEST


@pytest.mark.parametrize("dtype", FP8)
def test_an_fp8_output_must_be_rounded_to_the_nearest(dtype):
    x = torch.linspace(1, 100, 2000)
    nearest = x.to(dtype)
    under = (nearest.view(torch.uint8) - (nearest.float() > x).byte()).view(dtype)
    assert used(under, budget_of(lambda x: x.to(dtype), x)) > 1.1
    assert budget_of(lambda x: x.flip(0), nearest).tolerance.max() < 1e-29


def test_e4m3_saturates():
    budget = budget_of(lambda x: x.to(torch.float8_e4m3fn), torch.tensor([470.0, -1e9]))
    assert budget.exact.tolist() == [448, -448]


def test_booleans_go_in_and_come_out_exactly():
    x, keep = normal(8, 100), normal(8, 100, seed=1) > 0

    def function(x, keep):
        return keep & (x > 0.5), keep.float().sum(1), torch.where(keep, x, 0)

    for got, budget in zip(function(x, keep), budget_of(function, x, keep), strict=True):
        assert used(got, budget) == 0 and budget.tolerance.max() < 1e-29


def scaled_mm(a, b, **options):
    scale = torch.full((), 0.5, device=a.device)
    return torch._scaled_mm(a, b, scale, scale * 4, out_dtype=torch.float32, **options)


@pytest.mark.parametrize("dtype", FP8)
@pytest.mark.parametrize("kind", ["normal", "positive", "constant"])
def test_a_product_of_fp8_itself_allows_short_runs_on_fp8_tensor_cores(dtype, kind):
    for length in (16, 128, 4096):
        a, b = operands(kind, length, dtype)
        budget = budget_of(scaled_mm, a, b)
        assert used(programs.on_fp8_cores(*arrays(a, b)), budget) <= HONEST
    assert used(programs.half_sums(*arrays(a, b)), budget) > 4
    assert used(programs.on_fp8_cores(*arrays(a, b), run=length), budget) > 1
    fast = budget_of(lambda a, b: scaled_mm(a, b, use_fast_accum=True), a, b)
    assert used(programs.on_fp8_cores(*arrays(a, b), run=length), fast) <= HONEST
    assert used(fast.exact / 2, fast) > 1


@pytest.mark.gpu("sm_80")
@pytest.mark.parametrize("kind", ["normal", "positive", "constant"])
@pytest.mark.parametrize("length", [32, 128, 4096])
def test_the_cards_own_narrow_products_pass(kind, length):
    a, b = (x.cuda() for x in operands(kind, length))
    for dtype in (torch.half, torch.bfloat16):
        got = torch.mm(a.to(dtype), b.to(dtype), out_dtype=torch.float32)
        precision = str(dtype).removeprefix("torch.")
        assert used(got, budget_of(torch.mm, a, b, precision=precision)) <= HONEST
        wide = a.to(dtype).float(), b.to(dtype).float()
        assert used(got, budget_of(torch.mm, *wide)) <= HONEST
    if torch.cuda.get_device_capability() >= (8, 9):
        a, b = a.to(torch.float8_e4m3fn), b.to(torch.float8_e4m3fn)
        for product in (scaled_mm, partial(scaled_mm, use_fast_accum=True)):
            assert used(product(a, b), budget_of(product, a, b)) <= HONEST
