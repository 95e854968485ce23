"""Tensors made from nothing. A constant is exact: it is the nearest number of its type."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from judge.budget.estimate import Estimate, add_all
from judge.budget.operand import Operand, widened
from judge.budget.precision import storage_variance, unit_of
from judge.budget.rules.casts import copy
from judge.budget.rules.table import composite, instead_of, rule
from judge.budget.step import Step


@rule("full")
def full(
    step: Step, size: Sequence[int], fill: Any, dtype: torch.dtype | None = None, **placement: Any
) -> Operand:
    stored = torch.full((), fill, dtype=dtype, device="cpu")
    number = stored.item()
    value = widened(step.scalar(number, stored.dtype))
    whole = not isinstance(number, float) or number.is_integer()
    return step.produce(
        tuple(size), stored.dtype, lambda box, memo: Estimate(value), [], whole_numbers=whole
    )


@rule("scalar_tensor")
def scalar_tensor(step: Step, fill: Any, dtype: torch.dtype | None = None, **_: Any) -> Operand:
    return full(step, (), fill, dtype or torch.float32)


@rule("new_full")
def new_full(step: Step, x: Operand, size: Sequence[int], fill: Any, **options: Any) -> Operand:
    return full(step, size, fill, options.get("dtype") or x.dtype)


@rule("full_like", "fill")
def full_like(step: Step, x: Operand, fill: Any, **options: Any) -> Operand:
    if isinstance(fill, Operand):
        return copy(step, x, fill)
    return new_full(step, x, x.shape, fill, **options)


def _filled(fill: float, step: Step, size: Sequence[int], *strides: Any, **options: Any) -> Operand:
    dtype = options.get("dtype") or torch.float32
    return full(step, size, 0 if math.isnan(fill) and not dtype.is_floating_point else fill, dtype)


def _new(fill: float, step: Step, x: Operand, size: Any, *strides: Any, **options: Any) -> Operand:
    return _filled(fill, step, size, dtype=options.get("dtype") or x.dtype)


def _like(fill: float, step: Step, x: Operand, **options: Any) -> Operand:
    return _new(fill, step, x, x.shape, **options)


# What is never written is NaN, so that it cannot pass for an answer.
for _name, _fill in (("zeros", 0), ("ones", 1), ("empty", math.nan), ("empty_strided", math.nan)):
    rule(_name)(partial(_filled, _fill))
    rule(f"new_{_name}")(partial(_new, _fill))
    rule(f"{_name}_like")(partial(_like, _fill))
rule("_efficientzerotensor")(partial(_filled, 0))
rule("zero")(partial(_like, 0))


@rule("arange")
def arange(step: Step, *bounds: float, dtype: torch.dtype | None = None, **_: Any) -> Operand:
    start, end, stride = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    step.meter.charge(math.ceil((end - start) / stride))
    dtype = dtype or (torch.int64 if all(isinstance(b, int) for b in bounds) else torch.float32)
    computed = torch.float64 if dtype.is_floating_point else dtype
    value = torch.arange(start, end, stride, dtype=computed, device=step.device)
    whole = float(start).is_integer() and float(stride).is_integer()
    if not dtype.is_floating_point or (whole and max(abs(start), abs(end)) <= 1 / unit_of(dtype)):
        return step.result(Estimate(value), dtype, whole_numbers=True)
    return step.result(_ramp(value, value.new_full((), start), dtype), dtype)


@rule("linspace")
def linspace(step: Step, start: float, end: float, points: int, **options: Any) -> Operand:
    """torch counts the second half back from the end. Other programs count on from the start."""
    step.meter.charge(points)
    dtype = options.get("dtype") or torch.float32
    if not dtype.is_floating_point:
        return step.given(torch.linspace(start, end, points, dtype=dtype, device=step.device))
    value = torch.linspace(start, end, points, dtype=torch.float64, device=step.device)
    first_half = torch.arange(points, device=step.device) < points // 2
    origin = torch.where(first_half, step.scalar(start), step.scalar(end))
    ramps = (_ramp(value, each, dtype).dense_total() for each in (step.scalar(start), origin))
    return step.result(Estimate(value, torch.maximum(*ramps)), dtype)


@composite("linspace")
def linspace_between_tensors(start: Any, end: Any, points: int, **options: Any) -> Any:
    if not torch.is_tensor(start) and not torch.is_tensor(end):
        return NotImplemented
    return torch.linspace(float(start), float(end), points, **options)


@composite("logspace")
def logspace(start: Any, end: Any, points: int, base: float = 10, **options: Any) -> Tensor:
    dtype = options.get("dtype") or torch.float32
    if not dtype.is_floating_point:  # torch converts the ends to the type first.
        start, end = int(start), int(end)
    exponents = torch.linspace(start, end, points, dtype=dtype if dtype.is_floating_point else None)
    return (base**exponents).to(dtype)


def _ramp(value: Tensor, start: Tensor, dtype: torch.dtype) -> Estimate:
    """start + i·step rounds the start, the step, the product and the sum, all in its own type."""
    roundings = (start, value - start, value - start, value)
    return Estimate(value, add_all(storage_variance(each, dtype) for each in roundings))


def cosine_window(
    level: float, points: int, periodic: bool = True, *levels: float, **options: Any
) -> Tensor:
    level, swing = (levels[0] if levels else level), (levels[1] if levels[1:] else 1 - level)
    angles = torch.arange(points) * (2 * math.pi / max(1, points - (not periodic)))
    window = level - swing * angles.cos() if points > 1 else torch.ones(points)
    return window.to(options.get("dtype") or torch.float32)


composite("hann_window")(partial(cosine_window, 0.5))
composite("hamming_window")(partial(cosine_window, 0.54))


@instead_of(torch.tensor)
def from_numbers(data: Any, **options: Any) -> Tensor:
    """`item` leaves a rounded number a tensor, whose memory torch would try to read."""
    if not isinstance(data, list | tuple) or not any(map(torch.is_tensor, tree_leaves(data))):
        return torch.tensor(data, **options)
    stacked = torch.stack([item if torch.is_tensor(item) else from_numbers(item) for item in data])
    return stacked.detach().to(options.get("dtype") or stacked.dtype)


@composite("eye")
def eye(rows: int, columns: int | None = None, dtype: Any = None, **placement: Any) -> Tensor:
    diagonal = torch.arange(rows).unsqueeze(1) == torch.arange(rows if columns is None else columns)
    return diagonal.to(dtype or torch.float32)
