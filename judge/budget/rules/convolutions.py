"""Convolution, its transpose and its gradients. Each is one matrix product of windows."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from judge.budget.operand import Deferred, Operand
from judge.budget.rules.table import by_rule, composite, rule
from judge.budget.rules.windows import Sizes, each_dimension, padded, windows
from judge.budget.step import HELD_BLOCKS, Step


@rule("held")
def held(step: Step, x: Operand, blocks: float) -> Operand:
    """Keeps a large result that took sums to make, where it would be computed anew at each read."""
    costly = isinstance(x.source, Deferred) and x.history.summed
    if costly and x.numel <= blocks * step.block:
        return step.result(step.read_all(x), x.dtype, [x], whole_numbers=x.history.whole)
    return step.in_order(x, tuple(range(x.ndim)))


def _input(x: Tensor, before: Sizes, after: Sizes) -> Tensor:
    """Windows overlap, so a chain of convolutions that were not held would take exponential time.

    Padding, even by nothing, also makes each element's error its own. Weights have either sign, so
    what neighbours have in common does not add up from layer to layer.
    """
    return by_rule("held", padded(x, before, after), math.inf)


def _rows(x: Tensor, kernel: Sizes, stride: Sizes, dilation: Sizes, groups: int) -> Tensor:
    """(batch, groups, *positions, terms): what each output's sum reads."""
    rank = len(kernel)
    grouped = windows(x, kernel, stride, dilation).unflatten(1, (groups, -1))
    return grouped.movedim(2, 2 + rank).flatten(2 + rank)


def _correlate(x: Tensor, weight: Tensor, stride: Sizes, dilation: Sizes, groups: int) -> Tensor:
    rows = _rows(x, weight.shape[2:], stride, dilation, groups)
    product = rows.flatten(2, -2) @ weight.unflatten(0, (groups, -1)).flatten(2).mT
    return by_rule("held", product, HELD_BLOCKS).mT.reshape(len(x), len(weight), *rows.shape[2:-1])


def _spaced(weight: Tensor, dim: int, gap: int) -> Tensor:
    """With gap − 1 zeros between neighbours."""
    spread = padded(weight.movedim(dim, -1).unsqueeze(-1), [0], [gap - 1]).flatten(-2)
    return spread[..., : (weight.shape[dim] - 1) * gap + 1].movedim(-1, dim)


def _transposed(
    x: Tensor,
    weight: Tensor,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
    space: Sizes,
) -> tuple[Tensor, int]:
    """The result, whose size is `space`, and the terms in each of its sums.

    With the stride s, y[q·s + r] = Σⱼ x[q − j]·w[j·s + r]. So each remainder r is a channel of a
    plain convolution, and no work is spent on zeros between the inputs.
    """
    rank, gaps = len(space), [gap if s == 1 else 1 for s, gap in zip(stride, dilation, strict=True)]
    for dim in range(-rank, 0):
        if gaps[dim] != dilation[dim]:
            weight = _spaced(weight, dim, dilation[dim])
    weight = padded(weight, [0] * rank, [-weight.shape[d] % stride[d] for d in range(-rank, 0)])
    taps = [weight.shape[dim] // stride[dim] for dim in range(-rank, 0)]
    split = [size for pair in zip(taps, stride, strict=True) for size in pair]
    tap_dims, remainder_dims = range(3, 3 + 2 * rank, 2), range(4, 4 + 2 * rank, 2)
    weight = weight.reshape(groups, -1, weight.shape[1], *split).flip(tuple(tap_dims))
    weight = weight.permute(0, 2, *remainder_dims, 1, *tap_dims).flatten(0, 1 + rank)

    before = [(taps[dim] - 1) * gaps[dim] for dim in range(rank)]
    after = [-(-(padding[d] + space[d]) // stride[d]) - x.shape[2 + d] for d in range(rank)]
    y = _correlate(_input(x, before, after), weight, [1] * rank, gaps, groups)
    y = y.unflatten(1, (-1, *stride))
    y = y.permute(0, 1, *(dim for d in range(rank) for dim in (2 + rank + d, 2 + d)))
    y = y.reshape(*y.shape[:2], *(y.shape[2 + 2 * d] * stride[d] for d in range(rank)))
    for dim in range(rank):
        y = y.narrow(2 + dim, padding[dim], space[dim])
    return y, math.prod(weight.shape[1:])


@composite("convolution")
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
) -> Tensor:
    rank = x.ndim - 2
    stride, padding, dilation = (each_dimension(rank, s) for s in (stride, padding, dilation))
    if transposed:
        extra = each_dimension(rank, extra)
        reach = [(weight.shape[2 + d] - 1) * dilation[d] + 1 + extra[d] for d in range(rank)]
        space = [(x.shape[2 + d] - 1) * stride[d] - 2 * padding[d] + reach[d] for d in range(rank)]
        product, terms = _transposed(x, weight, stride, padding, dilation, groups, space)
    else:
        product = _correlate(_input(x, padding, padding), weight, stride, dilation, groups)
        terms = math.prod(weight.shape[1:])
    if bias is None:
        return product
    return by_rule("add_first", product, bias.reshape(-1, *[1] * rank), terms)


@composite("convolution_backward")
def convolution_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_shape: Sizes | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    rank = x.ndim - 2
    stride, padding, dilation = (each_dimension(rank, s) for s in (stride, padding, dilation))
    # A transposed convolution is a plain one from its output to its input.
    wide, narrow = (grad, x) if transposed else (x, grad)
    rows = _rows(_input(wide, padding, padding), weight.shape[2:], stride, dilation, groups)
    positions: Any = (..., *map(slice, narrow.shape[2:]))

    def of_input() -> Tensor:
        if transposed:
            plain = (stride, padding, dilation, False, extra, groups)
            return torch.convolution(grad, weight, None, *plain)[positions]
        return _transposed(grad, weight, stride, padding, dilation, groups, x.shape[2:])[0]

    def of_weight() -> Tensor:
        factors = narrow.unflatten(1, (groups, -1)).movedim(0, 2).flatten(2)
        terms = rows[*positions, :].movedim(0, 1).flatten(1, -2)
        return (factors @ terms).reshape(weight.shape)

    def of_bias() -> Tensor:
        return grad.sum([0, *range(2, grad.ndim)])

    parts = (of_input, of_weight, of_bias)
    return tuple(part() if asked else None for part, asked in zip(parts, wanted, strict=True))
