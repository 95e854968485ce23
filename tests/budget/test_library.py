import math
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import judge
from judge.validation.generated_ways import to_tf32
from tests.budget.checks import budget_of, normal, used
from tests.budget.programs import on_fp8_cores

A, B = normal(40, 64), normal(64, 24, seed=1)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.mark.parametrize("device", DEVICES)
def test_a_module_with_its_weights(device):
    torch.manual_seed(0)
    layer, x = (
        nn.Sequential(nn.Linear(64, 32), nn.GELU(), nn.LayerNorm(32)).to(device),
        A.to(device),
    )
    result = judge.compare(layer(x).cpu(), layer, x)
    assert (result.passed, result.precision_needed, result.warnings) == (True, "float32", ())
    assert 0 < result.budget_used < 0.6
    assert 0 < result.max_abs_diff < 1e-5
    assert not judge.compare(layer(x) * 1.001, layer, x)


def test_a_failure_says_which_element_where_and_why():
    got = A @ B
    got[32:] = 0
    with pytest.raises(AssertionError) as failure:
        judge.assert_close(got, torch.matmul, A, B)
    result = judge.compare(got, torch.matmul, A, B)
    assert str(failure.value) == str(result)
    assert (result.passed, result.precision_needed) == (False, None)
    for part in ("Worst element  result[3", "192 of 960", "the last 8 rows (32-39)", "are zero"):
        assert part in str(result)


@pytest.mark.parametrize(
    ("narrow", "needed"), [(to_tf32, "tf32"), (lambda x: x.bfloat16().float(), "bfloat16")]
)
def test_a_narrow_product_is_told_what_it_needs(narrow, needed):
    got = narrow(A) @ narrow(B)
    result = judge.compare(got, torch.matmul, A, B)
    assert (result.passed, result.precision_needed) == (False, needed)
    assert f'precision="{needed}"' in str(result)
    allowed = judge.compare(got, torch.matmul, A, B, precision="bfloat16")
    assert (allowed.passed, allowed.precision_needed) == (True, needed)


LONG = normal(16, 5000, seed=2)


def gelu_by_erf(x):
    return x * (1 + (x / 2**0.5).erf()) / 2


def sums_by_parts(x):
    out = x.new_empty(len(x))
    out[:8], out[8:] = x[:8].sum(1), x[8:].sum(1)
    return torch.cat([out, out])


@pytest.mark.parametrize(
    ("got", "reference", "inputs", "words"),
    [
        (sums_by_parts(LONG[:, :-1]), sums_by_parts, [LONG], "terms of a sum are lost"),
        (LONG[:, :-1] @ LONG[:, :-1].T, lambda x: x @ x.T, [LONG], "terms of a sum are lost"),
        (nn.GELU("tanh")(A), gelu_by_erf, [A], "an approximate formula"),
        (A.exp() + 1e-3, torch.exp, [A], "a constant that is slightly off"),
        ((A * 1.05).bfloat16(), torch.Tensor.bfloat16, [A], "1.05 times"),
        # A looser precision would allow errors of these two sizes, but it is not their cause.
        (A @ B * 1.004, torch.mm, [A, B], "1.004 times"),
        ((A @ B).half().float(), torch.mm, [A, B], "a half number"),
    ],
)
def test_a_small_error_is_put_down_to_its_own_cause(got, reference, inputs, words):
    result = judge.compare(got, reference, *inputs)
    assert str(result).startswith("Wrong answer")
    assert words in result.mismatch.suggests.partition("may also")[0]


def test_a_nan_in_the_reference_is_not_blamed_on_the_kernel():
    assert str(judge.compare(A.log(), torch.log, A)).startswith("Nothing can pass")


def test_an_unsigned_result_keeps_all_64_bits():
    for numbers in ([-8, 5], [2**60 + 1, 5]):
        x = torch.tensor(numbers)
        budget = budget_of(lambda x: x.to(torch.uint64), x)
        assert used(x.to(torch.uint64), budget) == 0
        assert used((x - torch.tensor([1, 0])).to(torch.uint64), budget) > 1


def test_a_float64_result_is_told_that_its_budget_is_float32s():
    with pytest.warns(UserWarning, match="its budget is float32's"):
        judge.assert_close(A.double().exp(), torch.exp, A.double())
    assert not judge.compare(A.exp(), torch.exp, A.double()).warnings


class Foreign:
    """Another library's array."""

    def __init__(self, tensor):
        self.__dlpack__, self.__dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__


@pytest.mark.parametrize(
    "form",
    [
        lambda y: y.numpy(),
        lambda y: y.numpy()[::-1].copy()[::-1],
        lambda y: y.numpy().astype(">f8"),
        lambda y: np.broadcast_to(y.numpy(), y.shape),
        lambda y: y.tolist(),
        lambda y: y.T.contiguous().T.requires_grad_(),
        lambda y: y.to_sparse(),
        Foreign,
    ],
)
def test_a_result_may_come_from_anywhere(form):
    assert judge.compare(form(A @ B), torch.matmul, A, B)
    assert not judge.compare(form(A @ B + 0.01), torch.matmul, A, B)


def nested(x):
    return {"top": x.max(1), "rest": [x.sum().item(), None, torch.fft.fft(x), x > 0]}


def test_a_nested_result():
    got = nested(A)
    got["top"] = [got["top"].values, got["top"].indices.int()]
    assert judge.compare(got, nested, A)
    got["rest"][2] = got["rest"][2].conj()
    assert judge.compare(got, nested, A).mismatch.output == "result['rest'][2]"


@pytest.mark.parametrize(
    ("got", "reference", "words"),
    [
        (A.T, torch.exp, "shape of 'result': got [64, 40], but the reference returns [40, 64]"),
        (A[0], torch.exp, "shape"),
        (A.half(), torch.clone, "got float16, but the reference returns float32. If that is meant"),
        (A.int(), torch.clone, "type of 'result': got int32"),
        (A[:, 0], lambda x: x.argmax(1), "got float32, but the reference returns int64"),
        (None, torch.exp, "got None, but the reference returns a tensor"),
        ("text", torch.exp, "got a value of type str"),
        ((A, A), torch.exp, "got a tuple of 2 items, but the reference returns a tensor"),
        (A, lambda x: (x, x), "got a tensor, but the reference returns a tuple of 2 items"),
        (
            {"a": A},
            lambda x: {"b": x},
            "keys ['a'], but the reference returns a dict with the keys",
        ),
    ],
)
def test_what_is_unlike_the_references_result_fails_by_name(got, reference, words):
    result = judge.compare(got, reference, A)
    assert (result.passed, result.budget_used) == (False, math.inf)
    assert words in str(result)


@pytest.mark.parametrize(
    ("reference", "options", "words"),
    [
        (A, {}, "a function or a module"),
        (lambda x: None, {}, "must return its result"),
        (lambda x: "text", {}, "must return a tensor"),
        (nn.Dropout(), {}, r"random numbers.*\.eval\(\)"),
        (lambda x: (x.T @ x).inverse(), {}, "singular in float32; give it one"),
        (torch.special.bessel_j0, {}, "no rule for the operation 'special_bessel_j0'"),
        (lambda x: x / math.sqrt(x.square().sum()), {}, "keep it a tensor"),
        (nn.Linear(64, 2, device="meta"), {}, "meta device"),
        (torch.exp, {"precision": "fp4"}, "choose from float32, tf32"),
    ],
)
def test_a_bad_call_is_no_verdict(reference, options, words):
    with pytest.raises(judge.BadInput, match=words):
        judge.compare(A, reference, A, **options)


def test_odd_results():
    assert judge.compare(A[:0], torch.exp, A[:0])
    assert "reference itself yields NaN" in str(judge.compare(A.log(), torch.log, A))
    large = torch.tensor([2**62 + 1])
    assert judge.compare(large + 2, lambda n: n + 2, large)
    assert not judge.compare(large + 3, lambda n: n + 2, large)


def test_a_lost_block_of_a_sum_is_called_that():
    x = torch.rand(2**17, generator=torch.Generator().manual_seed(0))
    assert "terms of a sum are lost" in str(judge.compare(x[:-256].sum(), torch.sum, x))
    said = str(judge.compare(x.round()[:-256].sum(), torch.sum, x.round()))
    assert said.startswith("Wrong answer.\n")
    assert "with tolerance 0\n" in said and "a term that is lost" in said


def test_the_short_sums_of_fp8_cores_are_named():
    a, b = (x.to(torch.float8_e4m3fn) for x in (A, B))
    got = on_fp8_cores(a.float().numpy(), b.float().numpy())
    assert "fp8 tensor cores" in str(judge.compare(got, lambda a, b: a.float() @ b.float(), a, b))


def test_two_mistakes_of_the_caller_are_named():
    stored, x = A @ B, A.clone()
    assert "computed earlier" in str(judge.compare(stored * (1 + 2e-7), lambda: stored))
    with pytest.warns(UserWarning, match="a copy from before the call"):
        judge.assert_close(x.clamp_(min=0.5), torch.relu, x)
    assert "a copy from before the call" in str(judge.compare(x.mul_(2), lambda x: x * 2, x))


def test_a_pass_within_a_toothless_budget_is_not_silent():
    def cancelled(x):
        return (x + 1e7) - 1e7

    with pytest.warns(UserWarning, match="a wrong kernel could pass too"):
        judge.assert_close(cancelled(A), cancelled, A)


@contextmanager
def setting(name, value):
    before = getattr(torch, f"get_{name}")()
    getattr(torch, f"set_{name}")(value)
    try:
        yield
        assert getattr(torch, f"get_{name}")() == value
    finally:
        getattr(torch, f"set_{name}")(before)


@pytest.mark.parametrize(
    "state",
    [
        lambda: torch.autocast("cpu", torch.bfloat16),
        lambda: setting("default_dtype", torch.float16),
        lambda: setting("float32_matmul_precision", "medium"),
        lambda: torch.device("meta"),
        torch.inference_mode,
    ],
)
def test_the_callers_settings_change_nothing(state):
    def reference(a, b):
        return (a @ b + torch.linspace(0, 1, 24) + torch.tensor(0.3)).softmax(-1), a.argsort()

    got = reference(A, B)
    wrong = (got[0].bfloat16().float(), got[1])
    plain = [judge.compare(each, reference, A, B) for each in (got, wrong)]
    with state():
        assert [judge.compare(each, reference, A, B) for each in (got, wrong)] == plain
    assert [result.passed for result in plain] == [True, False]


def test_the_caller_is_left_as_it_was():
    norm, x = nn.BatchNorm1d(64), A.clone()

    def reference(x):
        torch.manual_seed(1)
        return norm(x.mul_(2))

    generator = torch.get_rng_state()
    assert not judge.compare(A, reference, x)
    assert torch.equal(torch.get_rng_state(), generator)
    assert torch.equal(x, A)
    assert norm.num_batches_tracked == 0
    assert torch.is_grad_enabled()


ALONE = """
import resource, sys, torch, judge
def peak(): return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
x = torch.randn(2**25)
got = x.relu()
got[-1] += 1
assert judge.compare(got[:2**21], torch.relu, x[:2**21].clone())
before = peak()
assert judge.compare(got, torch.relu, x, precision="bfloat16").mismatch.failed_elements == 1
print((peak() - before) / got.nbytes, *sys.modules)
"""


def test_alone_it_imports_little_and_keeps_no_wide_copy():
    run = subprocess.run([sys.executable, "-c", ALONE], capture_output=True, text=True, check=True)
    copies, *modules = run.stdout.split()
    assert float(copies) < 1  # One in float64 would be 2.
    assert {name.split(".")[1] for name in modules if name.startswith("judge.")} == {
        "budget",
        "records",
    }
    assert not {"cupy", "flask", "sqlalchemy"} & set(modules)


def test_the_readmes_example_passes():
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    (example,) = [
        c for c in re.findall(r"```python\n(.*?)```", readme, re.S) if "assert_close" in c
    ]
    names = {}
    exec(example, names)
    (test,) = (function for name, function in names.items() if name.startswith("test_"))
    test()
