"""Variances and normalisations, in two passes: the mean, then the squares about it."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from judge.budget.rules.table import by_rule, composite


@composite("var_mean")
def var_mean(
    x: Tensor, dims: Any = None, correction: float | None = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    mean = x.float().mean(dims, keepdim=True)
    squares = (x.float() - mean).square().sum(dims, keepdim)
    count = x.numel() // max(mean.numel(), 1)
    variance = squares / max(0, count - (1 if correction is None else correction))
    return variance.to(x.dtype), mean.reshape(variance.shape).to(x.dtype)


@composite("var")
def var(*args: Any, **kwargs: Any) -> Tensor:
    return var_mean(*args, **kwargs)[0]


@composite("std")
def std(*args: Any, **kwargs: Any) -> Tensor:
    return var(*args, **kwargs).sqrt()


@composite("std_mean")
def std_mean(*args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
    variance, mean = var_mean(*args, **kwargs)
    return variance.sqrt(), mean


@composite("linalg_vector_norm")
def vector_norm(
    x: Tensor, order: float = 2, dims: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    sizes = x.float().abs()
    if math.isinf(order):
        norm = (sizes.amax if order > 0 else sizes.amin)(dims or [], keepdim)
    elif order in (0, 1):
        norm = (sizes if order else sizes != 0).sum(dims, keepdim)
    else:
        norm = (sizes**order).sum(dims, keepdim) ** (1 / order)
    return norm.to(dtype or x.dtype)


def _shifted(x: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
    """A program may compute x·scale − mean·scale. Each factor of 1 stands for such a product."""
    return (x.float() * 1 - mean * 1) * scale


def _standardise(
    x: Tensor, dims: Sequence[int], eps: float, saved_as: torch.dtype = torch.float32
) -> tuple[Tensor, Tensor, Tensor]:
    wide = x.float()
    variance, mean = var_mean(by_rule("independent", wide), list(dims), 0, keepdim=True)
    scale = (variance + eps).rsqrt()
    own = by_rule("less_leverage", wide, mean, scale)
    return _shifted(own, mean.to(saved_as).float(), scale.to(saved_as).float()), mean, scale


def _affine(y: Tensor, weight: Any, bias: Any, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
    y = y if weight is None else y * weight.reshape(shape)
    return (y if bias is None else y + bias.reshape(shape)).to(dtype)


def _per_channel(x: Tensor) -> list[int]:
    return [x.shape[1], *[1] * (x.ndim - 2)]


@composite("native_layer_norm")
def layer_norm(
    x: Tensor, shape: Sequence[int], weight: Any, bias: Any, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    y, mean, scale = _standardise(x, range(-len(shape), 0), eps)
    return _affine(y, weight, bias, shape, x.dtype), mean, scale


@composite("_fused_rms_norm")
def rms_norm(
    x: Tensor, shape: Sequence[int], weight: Any = None, eps: float | None = None
) -> tuple[Tensor, Tensor]:
    squares = x.float().square().mean(list(range(-len(shape), 0)), keepdim=True)
    scale = (squares + (torch.finfo(torch.float32).eps if eps is None else eps)).rsqrt()
    return _affine(x * scale, weight, None, shape, x.dtype), scale


@composite("native_group_norm")
def group_norm(
    x: Tensor, weight: Any, bias: Any, batch: int, channels: int, area: int, groups: int, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    y, mean, scale = _standardise(x.reshape(batch, groups, channels // groups * area), [-1], eps)
    result = _affine(y.reshape(x.shape), weight, bias, _per_channel(x), x.dtype)
    return result, mean.squeeze(-1), scale.squeeze(-1)


@composite("native_batch_norm")
def batch_norm(
    x: Tensor,
    weight: Any,
    bias: Any,
    running_mean: Any,
    running_variance: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, ...]:
    shape = _per_channel(x)
    if not training:
        mean, scale = running_mean.reshape(shape), (running_variance.reshape(shape) + eps).rsqrt()
        y = _shifted(x, mean, scale)
    else:
        dims = [0, *range(2, x.ndim)]
        # On the CPU torch rounds the statistics to the operand's type.
        y, mean, scale = _standardise(x, dims, eps, x.dtype)
        if running_mean is not None:
            for old, new in zip(
                (running_variance, running_mean), var_mean(x.float(), dims), strict=True
            ):
                old.copy_(old * (1 - momentum) + new * momentum)
    return _affine(y, weight, bias, shape, x.dtype), mean.flatten(), scale.flatten()


@composite("cudnn_batch_norm")
def cudnn_batch_norm(x: Tensor, *args: Any) -> tuple[Tensor, ...]:
    return *batch_norm(x, *args), x.new_empty(0, dtype=torch.uint8)
