"""Operations that are a line or two of others."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.errors import NoRule
from judge.budget.rules.table import composite


@composite("nan_to_num")
def nan_to_num(x: Tensor, nan: Any = None, high: Any = None, low: Any = None) -> Tensor:
    if not x.is_floating_point():
        return x
    limits, infinite = torch.finfo(x.dtype), x.isinf()
    x = x.masked_fill(infinite & (x > 0), limits.max if high is None else high)
    x = x.masked_fill(infinite & x.isinf(), limits.min if low is None else low)
    return x.masked_fill(x.isnan(), nan or 0)


composite("isposinf")(lambda x: x == math.inf)
composite("isneginf")(lambda x: x == -math.inf)
composite("deg2rad")(lambda x: x * (math.pi / 180))
composite("rad2deg")(lambda x: x * (180 / math.pi))
composite("trace")(lambda x: x.diagonal().sum())
composite("count_nonzero")(lambda x, dims=None: (x != 0).sum(dims))
composite("equal")(lambda a, b: a.shape == b.shape and bool((a == b).all()))
composite("allclose")(lambda *args: bool(torch.isclose(*args).all()))


composite("ldexp")(lambda x, power: x * 2.0**power)
composite("signbit")(lambda x: (x < 0) | ((x == 0) & (1 / x < 0)))
composite("heaviside")(lambda x, middle: torch.where(x == 0, middle, (x > 0).to(x.dtype)))
composite("cholesky")(lambda x, upper=False: torch.linalg.cholesky(x, upper=upper))


@composite("copysign")
def copysign(x: Tensor, sign: Any) -> Tensor:
    size = x.abs().to(torch.result_type(x * 1.0, sign))
    return torch.where(torch.as_tensor(sign).signbit(), -size, size)


@composite("sinc")
def sinc(x: Tensor) -> Tensor:
    angle = x * math.pi
    return torch.where(x == 0, 1, angle.sin() / angle)


def _on_truths(name: str, *operands: Tensor) -> Any:
    if not any(x.is_floating_point() for x in operands):
        return NotImplemented
    return getattr(torch, name)(*(x != 0 for x in operands))


for _name in ("logical_and", "logical_or", "logical_xor", "logical_not"):
    composite(_name)(partial(_on_truths, _name))


def _ignoring_nan(choose: Any, a: Tensor, b: Tensor) -> Tensor:
    return choose(torch.where(a.isnan(), b, a), torch.where(b.isnan(), a, b))


composite("fmax")(partial(_ignoring_nan, torch.maximum))
composite("fmin")(partial(_ignoring_nan, torch.minimum))


@composite("histc")
def histc(x: Tensor, bins: int = 100, low: Any = 0, high: Any = 0) -> Tensor:
    """A value at the edge of a bin is a near-tie. Equal limits stand for those of the values."""
    values = x.flatten() if x.is_floating_point() else x.flatten().float()
    if low == high and len(values):
        low, high = values.amin(), values.amax()
    if low == high:
        low, high = low - 1, high + 1
    inside = (values >= low) & (values <= high)
    places = (torch.where(inside, values - low, 0) * bins / (high - low)).long().clamp(0, bins - 1)
    return places.new_zeros(bins).index_add(0, places, inside.long()).to(x.dtype)


@composite("kthvalue")
def kthvalue(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    picked = (each.narrow(dim, k - 1, 1) if x.ndim else each for each in x.sort(dim))
    return tuple(each if keepdim else each.squeeze(dim) for each in picked)


@composite("median")
def median(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower of the middle two."""
    if dim is None:
        return median(x.flatten(), 0)[0]
    value, place = kthvalue(x, (x.shape[dim] + 1) // 2 if x.ndim else 1, dim, keepdim)
    if x.is_floating_point():
        value = value.masked_fill(x.isnan().any(dim, keepdim), math.nan)
    return value, place


@composite("bucketize")
def bucketize(x: Any, boundaries: Tensor, **options: Any) -> Tensor:
    return torch.searchsorted(boundaries, x, **options)


@composite("norm")
def norm(
    x: Tensor, order: Any = 2, dims: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    return torch.linalg.vector_norm(
        x, 2 if order is None else order, dims or None, keepdim, dtype=dtype
    )


@composite("_cdist_forward")
def distances(a: Tensor, b: Tensor, order: float, mode: int | None) -> Tensor:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), order, -1)


@composite("_cdist_backward")
def distances_backward(grad: Tensor, a: Tensor, b: Tensor, order: float, lengths: Tensor) -> Any:
    if order not in (1, 2):
        raise NoRule(f"the gradient of cdist with p = {order:g}")
    gaps, lengths = a.unsqueeze(-2) - b.unsqueeze(-3), lengths.unsqueeze(-1)
    slopes = gaps.sign() if order == 1 else torch.where(lengths == 0, 0, gaps / lengths)
    return (slopes * grad.unsqueeze(-1)).sum(-2)


@composite("_pdist_forward")
def distances_within(x: Tensor, order: float = 2) -> Tensor:
    first, second = torch.triu_indices(len(x), len(x), 1)
    return torch.linalg.vector_norm(x[first] - x[second], order, -1)


@composite("linalg_cross")
def cross(a: Tensor, b: Tensor, dim: int = -1) -> Tensor:
    return a.roll(-1, dim) * b.roll(1, dim) - a.roll(1, dim) * b.roll(-1, dim)


@composite("addr")
def addr(x: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Tensor:
    return torch.addmm(x, a.unsqueeze(1), b.unsqueeze(0), **factors)


@composite("addbmm")
def addbmm(x: Tensor, a: Tensor, b: Tensor, **factors: Any) -> Tensor:
    return torch.addmm(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **factors)


@composite("_trilinear")
def trilinear(a: Tensor, b: Tensor, c: Tensor, *dims: Any) -> Tensor:
    """`bilinear`. The first three lists give the dimensions that each operand lacks."""
    rank = a.ndim + len(dims[0])
    own, other, last, kept = ([d for d in range(rank) if d not in absent] for absent in dims[:4])
    return torch.einsum(a, own, b, other, c, last, kept)


@composite("_weight_norm_interface_backward")
def weight_norm_backward(
    grad: Tensor, direction: Tensor, length: Tensor, norms: Tensor, dim: int
) -> tuple[Tensor, Tensor]:
    unit = direction / norms
    along = (grad * unit).sum_to_size(length.shape)
    return ((grad - unit * along) * (length / norms)).to(direction.dtype), along.to(length.dtype)
