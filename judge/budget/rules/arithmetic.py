"""Sums, products, quotients and powers of single elements."""

from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.precision import DEVIATIONS, DRIFT, ROUNDING, UNIT, finite
from judge.budget.rules.elementwise import Constants, Local, elementwise
from judge.budget.rules.table import by_rule, composite

FUNCTION = 16
"""The roundings that a library function is worth. CUDA's are within 2 ulp, which is up to 4u: that
is taken as 1.7 deviations, since (4u)² = 3·16·R."""

FAST_LOG = 0.6 * UNIT
"""The deviation of ln g as `powf` has it under `--use_fast_math`. `__log2f` errs by up to 2⁻²² in
[1/2, 2] however small its result, and in proportion to it elsewhere. 2⁻²²·ln 2 = 2.8u is 0.6 of
eight of these."""


@elementwise("add", operands=2, constants=Constants.UNCERTAIN, whole=True)
def add(a: Estimate, b: Estimate) -> Local:
    return Local(a.value + b.value, (1.0, 1.0), roundings=1, linear=2)


@elementwise("sub", operands=2, constants=Constants.UNCERTAIN, whole=True)
def sub(a: Estimate, b: Estimate) -> Local:
    return Local(a.value - b.value, (1.0, -1.0), roundings=1, linear=2)


@elementwise("rsub", operands=2, constants=Constants.UNCERTAIN, whole=True)
def rsub(a: Estimate, b: Estimate) -> Local:
    return Local(b.value - a.value, (-1.0, 1.0), roundings=1, linear=2)


@composite("add")
def add_multiple(a: Tensor, b: Any, alpha: Any = None) -> Any:
    return NotImplemented if alpha is None else a + b * alpha


@composite("sub")
def sub_multiple(a: Tensor, b: Any, alpha: Any = None) -> Any:
    return NotImplemented if alpha is None else a - b * alpha


@composite("rsub")
def rsub_multiple(a: Tensor, b: Any, alpha: Any = None) -> Any:
    return NotImplemented if alpha is None else -(a * alpha) + b


@elementwise("neg", whole=True)
def neg(x: Estimate) -> Local:
    return Local(-x.value, (-1.0,), linear=1)


def _capped(second_order: Tensor) -> Tensor:
    """No error passes float32's range. Squared layer after layer, it would pass float64's too, and
    an infinite variance counts as none."""
    return second_order.clamp_(max=torch.finfo(torch.float32).max ** 2)


@elementwise("mul", operands=2, constants=Constants.FOLLOWED, whole=True)
def mul(a: Estimate, b: Estimate) -> Local:
    """Two roundings: the product's, and that of a constant factor or of another grouping.

    Where both factors are near zero, what remains is the product of their errors.
    """
    both = None if a.exact or b.exact else _capped(a.dense_total() * b.dense_total())
    return Local(a.value * b.value, (b.value, a.value), roundings=2, variance=both, linear=2)


@composite("mul")
def mul_by_itself(a: Tensor, b: Any) -> Any:
    return by_rule("square", a) if a is b and a.is_floating_point() else NotImplemented


@elementwise("square", whole=True)
def square(x: Estimate) -> Local:
    """Both factors have the same error e, so it counts twice over. Eight deviations of e² are
    (8σ)², which takes the variance 64σ⁴."""
    second_order = None if x.exact else _capped((x.dense_total() * DEVIATIONS).square())
    return Local(x.value * x.value, (lambda: 2 * x.value,), roundings=2, variance=second_order)


@elementwise("div", operands=2)
def div(a: Estimate, b: Estimate) -> Local:
    """Three roundings: a program may multiply by an approximate reciprocal."""
    value = a.value / b.value
    slopes = (lambda: b.value.reciprocal(), lambda: -value / b.value)
    return Local(value, slopes, roundings=3, linear=1)


@composite("div")
def div_rounded(a: Tensor, b: Any, rounding_mode: str | None = "") -> Any:
    if rounding_mode == "" or (rounding_mode and not torch.result_type(a, b).is_floating_point):
        return NotImplemented
    return a / b if rounding_mode is None else getattr(torch, rounding_mode)(a / b)


@elementwise("reciprocal")
def reciprocal(x: Estimate) -> Local:
    value = x.value.reciprocal()
    return Local(value, (lambda: -value * value,), roundings=3)


@composite("pow")
def small_power(x: Any, k: Any) -> Any:
    """Powers that every program computes by a cheaper function."""
    if isinstance(k, Tensor) or k not in (2, 0.5, -0.5):
        return NotImplemented
    if k == 2:
        return mul_by_itself(x, x)
    return x.sqrt() if k > 0 else x.rsqrt()


@elementwise("pow", operands=2, constants=Constants.UNCERTAIN)
def power(g: Estimate, k: Estimate) -> Local:
    """Allows exp(k·log g), whose logarithm and product each err in proportion to ln r. A fast
    logarithm's error is multiplied by k, and all the powers of one base have it in common.

    Allows k repeated products too. With g near 1 each step takes nearly the same amount off, so
    their roundings drift as a sum's do.
    """
    value = torch.pow(g.value, k.value)
    exponent, steps = finite(value.abs().log_()), k.value.abs()
    repeated = steps * (steps * (DRIFT**2 / ROUNDING) + 1) + FUNCTION
    roundings = (exponent * exponent).mul_(2).add_(repeated)
    slopes = (
        lambda: k.value * torch.pow(g.value, k.value - 1),
        lambda: value * finite(g.value.abs().log()),
    )
    size = finite(g.value.abs().log2_().abs_())
    fast = finite(value * (k.value * (size.clamp(min=1) * (size > 0) * FAST_LOG)))
    return Local(value, slopes, roundings, fast * fast, bias=fast)


@composite("addcmul")
def addcmul(x: Tensor, a: Tensor, b: Tensor, value: Any = 1) -> Tensor:
    return x + a * b * value


@composite("addcdiv")
def addcdiv(x: Tensor, a: Tensor, b: Tensor, value: Any = 1) -> Tensor:
    return x + a / b * value


@composite("lerp")
def lerp(start: Tensor, end: Tensor, weight: Any) -> Tensor:
    return start + (end - start) * weight
