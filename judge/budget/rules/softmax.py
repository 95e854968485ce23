"""Softmax, however it is computed: in one pass or online, with exp or exp2, whole or in splits."""

import functools
import math
from typing import Any

import torch
from torch import Tensor

from judge.budget.boxes import Box, tiles, whole, within
from judge.budget.estimate import Axes, Estimate, Shared
from judge.budget.operand import Memo, Operand
from judge.budget.precision import ROUNDING, finite
from judge.budget.rules.drift import Partials, read_drift
from judge.budget.rules.elementwise import stored_as
from judge.budget.rules.functions import exp_roundings
from judge.budget.rules.reduction import reduced_axes
from judge.budget.rules.sums import count_terms
from judge.budget.rules.table import composite, rule
from judge.budget.step import Step

Totals = tuple[Tensor, ...]
"""Of each row: its maximum, its sum of exponentials, and that sum's relative deviation."""


def _weights(scores: Estimate, top: Tensor) -> tuple[Tensor, Tensor]:
    """exp(s − max s), and its relative variance. The maximum's own error cancels."""
    shifted = scores.value - top
    relative = exp_roundings(shifted).mul_(ROUNDING)
    if (inherited := scores.total()) is not None:
        relative += inherited
    return shifted.exp_(), finite(relative)


def _softmax(scores: Estimate, axes: Axes, totals: Totals | None) -> tuple[Estimate, Totals]:
    """With e the relative error of each exponential, p errs by p·e − p·Σp·e.

    The first part is its own, with the variance w = p²·var e, and the division's 4R·p². The second
    is the error of the row's sum, which the whole row shares; that sum's own rounding joins it.
    The two are not taken to cancel where p is near 1: a backward pass computes its scores again,
    perhaps in another order, and takes p = exp(s − L) from a stored L = max s + log Σ. That L is
    rounded once as a sum and once by log₂e.
    """
    (axis,) = axes
    top = totals[0] if totals else scores.value.amax(axis, keepdim=True)
    weights, relative = _weights(scores, top)
    total = totals[1] if totals else weights.sum(axis, keepdim=True)
    p = weights.div_(total)
    squares = p * p
    w = relative.mul_(squares)
    if totals:
        spread = totals[2]
    else:
        terms, counts = count_terms(p, axis), scores.repeats_along(axes)
        spread = (w if counts is None else w * counts.clamp(max=terms)).sum(axis, keepdim=True)
        sizes = terms.squeeze(axis), torch.ones_like(total).squeeze(axis), squares.sum(axis)
        partials = Partials(*sizes)
        drift = read_drift(p.movedim(axis, -1), partials).at_any_scale
        spread += partials.variance(drift).unsqueeze(axis)
        stored = top + total.log()
        spread = spread.add_(stored * stored, alpha=2 * ROUNDING).sqrt_()
    own = w.add_(squares, alpha=4 * ROUNDING)
    return Estimate(p, own, (Shared(axes, p * spread),), scores.repeats), (top, total, spread)


@rule("_softmax")
def softmax(step: Step, x: Operand, dim: int, half_to_float: bool = False) -> Operand:
    axes, dtype = reduced_axes(x, dim), torch.float32 if half_to_float else x.dtype
    (axis,) = axes
    everything = whole(x.shape)

    def rows_of(box: Box) -> tuple[slice, ...]:
        index = list(within(box, everything))
        index[axis] = slice(None)
        return tuple(index)

    @functools.cache
    def all_totals() -> Tensor:
        """One pass over whole rows, after which any box costs only its own size."""
        shape = [1 if a == axis else x.shape[a] for a in range(-x.ndim, 0)]
        totals = torch.empty(3, *shape, dtype=torch.float64, device=step.device)
        for part in tiles(everything, step.block, axes):
            totals[:, *rows_of(part)] = torch.stack(_softmax(x.read(part, {}), axes, None)[1])
        return totals

    def compute(box: Box, memo: Memo) -> Estimate:
        totals = None if box[axis] == everything[axis] else all_totals()[:, *rows_of(box)].unbind()
        return stored_as(_softmax(x.read(box, memo), axes, totals)[0], dtype)

    return step.produce(x.shape, dtype, compute, [x], summed=True)


@composite("_softmax")
def softmax_of_nothing(x: Tensor, dim: int, half_to_float: bool = False) -> Any:
    if x.ndim == 0:
        return x.unsqueeze(0).softmax(0).squeeze(0)
    return NotImplemented if x.numel() else x.clone()


@composite("_safe_softmax")
def safe_softmax(x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    hidden = (x == -math.inf).all(dim, keepdim=True)
    return x.masked_fill(hidden, 0).softmax(dim, dtype).masked_fill(hidden, 0)


@composite("logsumexp")
def logsumexp(x: Tensor, dims: Any, keepdim: bool = False) -> Tensor:
    x = x if x.is_floating_point() or x.is_complex() else x.float()
    top = x.amax(dims, keepdim=True)
    top = top.masked_fill(top.isinf(), 0)
    result = (x - top).exp().sum(dims, keepdim=True).log() + top
    return result if keepdim else result.squeeze(dims)


@composite("_log_softmax")
def log_softmax(x: Tensor, dim: int, half_to_float: bool = False) -> Tensor:
    """On the CPU torch rounds the sum and its logarithm to the operand's type."""
    if not x.numel():
        return x.float() if half_to_float else x
    result = x.float() - logsumexp(x.float(), dim, keepdim=True)
    if x.dtype.itemsize < 4 and not half_to_float:
        shifted = x.float() - x.amax(dim, keepdim=True)
        result = shifted - shifted.exp().sum(dim, keepdim=True).to(x.dtype).log()
    return result if half_to_float else result.to(x.dtype)
