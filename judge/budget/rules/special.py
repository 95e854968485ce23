"""Elementwise functions that have no fast intrinsic, so that kernels call CUDA's library."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.estimate import Estimate
from judge.budget.precision import DEVIATIONS, JUMP, ROUNDING, finite
from judge.budget.rules.arithmetic import FUNCTION
from judge.budget.rules.elementwise import Constants, Local, elementwise
from judge.budget.rules.functions import exp_roundings
from judge.budget.rules.table import composite

SLOPES: dict[str, Callable[[Tensor], Tensor]] = {
    "asin": lambda x: (1 - x * x).rsqrt(),
    "acos": lambda x: -(1 - x * x).rsqrt(),
    "asinh": lambda x: (x * x + 1).rsqrt(),
    "acosh": lambda x: (x * x - 1).rsqrt(),
    "atanh": lambda x: (1 - x * x).reciprocal(),
    "erfinv": lambda x: x.erfinv().square().exp() * (math.sqrt(math.pi) / 2),
}


def inverse_function(name: str, x: Estimate) -> Local:
    """At the end of a domain the slope is infinite, and the function goes as a square root. The
    chord over eight deviations is then at most √(2/8σ)."""

    def slope() -> Tensor:
        tangent = SLOPES[name](x.value)
        chord = (2 / (DEVIATIONS * x.dense_total().sqrt())).sqrt()
        return torch.where(tangent.isfinite(), tangent, finite(chord))

    return Local(getattr(torch, name)(x.value), (slope,), FUNCTION)


for _name in SLOPES:
    elementwise(_name)(partial(inverse_function, _name))


@composite("sinh")
def sinh(x: Tensor) -> Tensor:
    return (x.exp() - (-x).exp()) / 2


@composite("cosh")
def cosh(x: Tensor) -> Tensor:
    return (x.exp() + (-x).exp()) / 2


@elementwise("erfc")
def erfc(x: Estimate) -> Local:
    """Its tail is exp(−x²) times a slowly varying factor."""
    exponent = x.value.square()
    slope = (-exponent).exp() * (-2 / math.sqrt(math.pi))
    return Local(x.value.erfc(), (slope,), exp_roundings(exponent * (x.value > 0)) + FUNCTION)


@elementwise("atan2", operands=2, constants=Constants.UNCERTAIN)
def atan2(y: Estimate, x: Estimate) -> Local:
    """Left of the origin, a y that may have either sign leaves the angle open by a whole turn."""
    squares = x.value.square() + y.value.square()
    turns = ((x.value < x.reach()) & (y.value.abs() < y.reach())).double()
    slopes = (lambda: finite(x.value / squares), lambda: finite(-y.value / squares))
    return Local(y.value.atan2(x.value), slopes, FUNCTION, turns * (4 * math.pi / DEVIATIONS) ** 2)


@composite("hypot")
def hypot(a: Tensor, b: Tensor) -> Tensor:
    return (a.square() + b.square()).sqrt()


@composite("logaddexp")
def logaddexp(a: Tensor, b: Tensor) -> Tensor:
    return torch.stack(torch.broadcast_tensors(a, b)).logsumexp(0)


@composite("logaddexp2")
def logaddexp2(a: Tensor, b: Tensor) -> Tensor:
    return logaddexp(a * math.log(2), b * math.log(2)) / math.log(2)


@composite("logit")
def logit(x: Tensor, eps: float | None = None) -> Tensor:
    x = x if eps is None else x.clamp(x.new_ones(()) * eps, x.new_ones(()) - eps)
    return (x / (1 - x)).log()


def _times_log(log: Callable[[Tensor], Tensor], x: Any, y: Any) -> Tensor:
    """Zero times an infinite logarithm is zero."""
    dtype = torch.result_type(x, y)
    x, logs = torch.as_tensor(x).to(dtype), log(torch.as_tensor(y).to(dtype))
    return x * torch.where(logs.isinf() & (x == 0), 0, logs)


composite("xlogy")(partial(_times_log, torch.log))
composite("special_xlog1py")(partial(_times_log, torch.log1p))


def left_over(function: Callable[[Tensor, Tensor], Tensor], a: Estimate, b: Estimate) -> Local:
    """Allows the roundings of a − k·b. Where k is a near-tie, the result may jump by b."""
    value = function(a.value, b.value)
    taken = a.value - value
    times = (taken / b.value).round()
    gap = torch.minimum(value.abs(), b.value.abs() - value.abs())
    jump = (gap < a.reach() + times.abs() * b.reach()) * b.value.square() * JUMP
    return Local(value, (1.0, -times), 1, taken.square() * ROUNDING + jump)


for _name in ("remainder", "fmod"):
    elementwise(_name, operands=2, constants=Constants.UNCERTAIN, whole=True)(
        partial(left_over, getattr(torch, _name))
    )


@composite("frac")
def frac(x: Tensor) -> Tensor:
    return x - x.trunc()


@composite("floor_divide")
def floor_divide(a: Tensor, b: Any) -> Any:
    if not torch.result_type(a, b).is_floating_point:
        return NotImplemented
    return ((a - a % b) / b).round()
