"""Activations and losses, spelled as kernels write them."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from judge.budget.errors import Undecidable
from judge.budget.rules.table import F, by_rule, composite


def activation(name: str) -> Callable[[F], F]:
    """Enters a formula that uses x more than once. It gives only the roundings of its own."""

    def enter(formula: F) -> F:
        @composite(name)
        def spelled(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
            own = formula(by_rule("without_error", x), *args, **kwargs)
            native = getattr(torch.ops.aten, name)
            return by_rule("with_error_of", own, x, lambda value: native(value, *args, **kwargs))

        return formula

    return enter


@composite("relu")
def relu(x: Tensor) -> Tensor:
    return x.clamp_min(0)


@composite("leaky_relu")
def leaky_relu(x: Tensor, slope: float = 0.01) -> Tensor:
    return x.clamp_min(0) + x.clamp_max(0) * slope


@composite("hardtanh")
def hardtanh(x: Tensor, low: float = -1, high: float = 1) -> Tensor:
    return x.clamp(low, high) if x.is_floating_point() else x.clamp(int(low), int(high))


@composite("hardsigmoid")
def hardsigmoid(x: Tensor) -> Tensor:
    return (x + 3).clamp(0, 6) / 6


@activation("hardswish")
def hardswish(x: Tensor) -> Tensor:
    return x * hardsigmoid(x)


@composite("elu")
def elu(x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Tensor:
    return (x.clamp_min(0) + ((x.clamp_max(0) * input_scale).exp() - 1) * alpha) * scale


@activation("silu")
def silu(x: Tensor) -> Tensor:
    return x * x.sigmoid()


@activation("gelu")
def gelu(x: Tensor, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return x * 0.5 * (((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)).tanh() + 1)
    return x * 0.5 * ((x / math.sqrt(2)).erf() + 1)


@composite("glu")
def glu(x: Tensor, dim: int = -1) -> Tensor:
    value, gate = x.chunk(2, dim)
    return value * gate.sigmoid()


def _soft_part(x: Tensor) -> Tensor:
    """log(1 + e^−|x|). Kernels often write it so, without log1p."""
    return ((-x.abs()).exp() + 1).log()


@activation("softplus")
def softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    scaled = x * beta
    return torch.where(scaled > threshold, x, (scaled.clamp_min(0) + _soft_part(scaled)) / beta)


@activation("mish")
def mish(x: Tensor) -> Tensor:
    return x * softplus(x).tanh()


@composite("log_sigmoid_forward")
def log_sigmoid(x: Tensor) -> tuple[Tensor, Tensor]:
    return x.clamp_max(0) - _soft_part(x), x.new_empty(0)


@composite("threshold")
def threshold(x: Tensor, limit: float, value: float) -> Tensor:
    return x.masked_fill(x <= limit, value)


@composite("hardshrink")
def hardshrink(x: Tensor, limit: float = 0.5) -> Tensor:
    return x.masked_fill(x.abs() <= limit, 0)


@composite("softshrink")
def softshrink(x: Tensor, limit: float = 0.5) -> Tensor:
    return (x - limit).clamp_min(0) + (x + limit).clamp_max(0)


@composite("hardshrink_backward", "softshrink_backward")
def shrink_backward(grad: Tensor, x: Tensor, limit: float) -> Tensor:
    return grad.masked_fill(x.abs() <= limit, 0)


@composite("celu")
def celu(x: Tensor, alpha: float = 1) -> Tensor:
    return elu(x, alpha, 1, 1 / alpha)


@composite("rrelu_with_noise")
def rrelu(x: Tensor, noise: Tensor, low: float = 1 / 8, high: float = 1 / 3, *mode: Any) -> Tensor:
    if any(mode[:1]):
        raise Undecidable("the reference draws torch's random numbers (rrelu)")
    return leaky_relu(x, (low + high) / 2)


@composite("mish_backward")
def mish_backward(grad: Tensor, x: Tensor) -> Tensor:
    gate = softplus(x).tanh()
    return grad * (gate + x * x.sigmoid() * (1 - gate.square()))


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    """torch numbers its reductions: none, mean, sum."""
    return (torch.clone, torch.mean, torch.sum)[reduction](losses)


@composite("mse_loss")
def mse_loss(x: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    return _reduced((x - target).square(), reduction)


@composite("huber_loss")
def huber_loss(x: Tensor, target: Tensor, reduction: int = 1, delta: float = 1) -> Tensor:
    return torch.ops.aten.smooth_l1_loss(x, target, reduction, delta) * delta


@composite("soft_margin_loss")
def soft_margin_loss(x: Tensor, target: Tensor, reduction: int = 1) -> Tensor:
    return _reduced((-x * target).exp().log1p(), reduction)


@composite("nll_loss_forward")
def nll_loss(
    logs: Tensor, target: Tensor, weight: Any, reduction: int, ignored: int
) -> tuple[Tensor, Tensor]:
    counted = target != ignored
    classes = target * counted
    weights = counted.to(logs.dtype) if weight is None else weight[classes] * counted
    picked = logs.gather(-1, classes.unsqueeze(-1)).squeeze(-1)
    losses, total = -picked.masked_fill(~counted, 0) * weights, weights.sum()
    return losses.sum() / total if reduction == 1 else _reduced(losses, reduction), total
