"""Exponentials, roots and trigonometry, each as accurate as CUDA's fast intrinsic for it.

The figures are an H100's, from benchmarks/intrinsics.py.
"""

import math

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.precision import ROUNDING, UNIT
from judge.budget.rules.arithmetic import FUNCTION
from judge.budget.rules.elementwise import Local, elementwise
from judge.budget.rules.table import composite

ABSOLUTE = 16 * ROUNDING
"""The variance of a function that is computed through values near 1, whatever its own size:
tanh as 1 − 2/(e²ˣ + 1), and `__logf` and `__sinf`, whose errors are bounded absolutely, by
2⁻²¹·⁴ = 6u. That is 2.6 deviations."""

LOG_BIAS, WAVE_BIAS = 0.3 * UNIT, 0.45 * UNIT
"""Near 1, `__logf` is too high by up to 1.4u throughout, and `__sinf` and `__cosf` lean by 2.1u
over whole ranges. A sum does not average that out. Each is 0.6 of eight of these deviations."""

TANH_BIAS = 40 * UNIT
"""The relative deviation of `tanh.approx`, which `tanhf` becomes under `--use_fast_math`. It errs
by up to 187u, which is 0.6 of eight of these, and equal arguments err alike. From |x| = 2 on it
errs a quarter as much."""

TANH_SCATTER = 1.75
"""Unequal arguments err apart, by 50u to 90u in the mean square: about this many times the bias."""


def exp_roundings(x: Tensor) -> Tensor:
    """`__expf(x)` is 2^(x·log₂e): the constant and the product each round the exponent."""
    return (x * x).mul_(2).add_(FUNCTION)


@elementwise("exp")
def exp(x: Estimate) -> Local:
    value = x.value.exp()
    return Local(value, (value,), exp_roundings(x.value))


@composite("exp2")
def exp2(x: Tensor) -> Tensor:
    return (x * math.log(2)).exp()


@elementwise("expm1")
def expm1(x: Estimate) -> Local:
    value = x.value.expm1()
    return Local(value, (lambda: value + 1,), exp_roundings(x.value.clamp(min=0)))


@elementwise("log")
def log(x: Estimate) -> Local:
    value = x.value.log()
    absolute, bias = value.new_full((), ABSOLUTE), value.new_full((), LOG_BIAS)
    return Local(value, (x.value.reciprocal,), FUNCTION, absolute, bias=bias)


@composite("log2")
def log2(x: Tensor) -> Tensor:
    return x.log() / math.log(2)


@composite("log10")
def log10(x: Tensor) -> Tensor:
    return x.log() / math.log(10)


@elementwise("log1p")
def log1p(x: Estimate) -> Local:
    return Local(x.value.log1p(), (lambda: (x.value + 1).reciprocal(),), FUNCTION)


@elementwise("sqrt")
def sqrt(x: Estimate) -> Local:
    """x·rsqrt(x) is allowed. At zero the tangent's slope is infinite, so a chord's is taken: over
    two deviations, which is what an honest error usually spans."""
    value = x.value.sqrt()

    def chord() -> Tensor:
        return (value + (x.value + 2 * x.dense_total().sqrt()).sqrt()).reciprocal()

    return Local(value, (chord,), FUNCTION)


@elementwise("rsqrt")
def rsqrt(x: Estimate) -> Local:
    value = x.value.rsqrt()
    return Local(value, (lambda: value / (-2 * x.value),), FUNCTION)


def _wave(value: Tensor, slope: Tensor, angle: Estimate) -> Local:
    """`__sinf` multiplies the angle by 1/2π first, which rounds it twice.

    At a crest there is no slope, and an error e in the angle gives e²/2. That is 8σ² for e = 4σ,
    and a deviation of 2σ² lets it use half the budget.
    """
    turning = angle.value.square() * (2 * ROUNDING)
    at_a_crest = (2 * (turning + angle.dense_total())).clamp_(max=1).square_()
    variance = turning * slope * slope + at_a_crest + ABSOLUTE
    return Local(value, (slope,), FUNCTION, variance, bias=value.new_full((), WAVE_BIAS))


@elementwise("sin")
def sin(x: Estimate) -> Local:
    return _wave(x.value.sin(), x.value.cos(), x)


@elementwise("cos")
def cos(x: Estimate) -> Local:
    return _wave(x.value.cos(), -x.value.sin(), x)


@composite("tan")
def tan(x: Tensor) -> Tensor:
    return x.sin() / x.cos()


@elementwise("atan")
def atan(x: Estimate) -> Local:
    return Local(x.value.atan(), (lambda: (x.value.square() + 1).reciprocal(),), FUNCTION)


def _tanh_bias(x: Tensor, tanh: Tensor) -> Tensor:
    return torch.where(x.abs() < 2, tanh, tanh / 4) * TANH_BIAS


@elementwise("tanh")
def tanh(x: Estimate) -> Local:
    value = x.value.tanh()
    bias = _tanh_bias(x.value, value)
    variance = (bias * TANH_SCATTER).square_().add_(ABSOLUTE)
    return Local(value, (lambda: 1 - value * value,), FUNCTION, variance, bias=bias)


@elementwise("erf")
def erf(x: Estimate) -> Local:
    """The usual polynomial (Abramowitz and Stegun, 7.1.26) has an absolute error, of 2.5u."""
    value = x.value.erf()

    def slope() -> Tensor:
        return torch.exp(-x.value.square()) * (2 / math.sqrt(math.pi))

    return Local(value, (slope,), FUNCTION, value.new_full((), ABSOLUTE))


@elementwise("sigmoid")
def sigmoid(x: Estimate) -> Local:
    """1/(1 + e⁻ˣ): the exponential's error weighs 1 − r; the sum and quotient round four times.

    Allows (1 + tanh(x/2))/2 too, but not once it has cancelled every digit, as it does for x under
    −15 or so: its tolerance stops at 0.7·r.
    """
    value = x.value.sigmoid()
    rest = 1 - value
    bias = _tanh_bias(x.value / 2, value - 0.5).clamp_(min=-value / 24)
    roundings = exp_roundings(x.value) * rest * rest + 4
    return Local(
        value, (lambda: value * rest,), roundings, (bias * TANH_SCATTER).square_(), bias=bias
    )
