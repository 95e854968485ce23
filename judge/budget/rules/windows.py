"""Convolution and pooling: a view of every window, then a matrix product or a reduction."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.errors import NoRule
from judge.budget.rules.table import Redirect, composite

Sizes = Sequence[int]


def _windows(
    x: Tensor, rank: int, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, fill: float
) -> Tensor:
    """(..., *space) becomes (..., *positions, *kernel). One number serves every dimension."""
    kernel, stride, padding, dilation = (
        [*sizes] * (rank // len(sizes)) for sizes in (kernel, stride or kernel, padding, dilation)
    )
    if any(padding):
        x = torch.constant_pad_nd(x, [side for p in reversed(padding) for side in (p, p)], fill)
    first = x.ndim - rank
    for dim, (size, step, gap) in enumerate(zip(kernel, stride, dilation, strict=True), first):
        x = x.unfold(dim, (size - 1) * gap + 1, step)[..., ::gap]
    return x


@composite("convolution")
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
) -> Any:
    if transposed:
        raise NoRule("transposed convolution")
    rank, batch, terms = x.ndim - 2, x.shape[0], math.prod(weight.shape[1:])
    windows = _windows(x, rank, weight.shape[2:], stride, padding, dilation, 0)
    positions = windows.shape[2 : 2 + rank]
    rows = windows.unflatten(1, (groups, -1)).movedim(2, 2 + rank).reshape(batch, groups, -1, terms)
    product = (rows @ weight.reshape(groups, -1, terms).mT).mT.reshape(batch, -1, *positions)
    if bias is None:
        return product
    return Redirect("add_first", (product, bias.reshape(-1, *[1] * rank), terms))


def max_pool(
    rank: int,
    x: Tensor,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    if ceil_mode:
        raise NoRule("pooling with ceil_mode")
    space = x.shape[-rank:]
    numbers = torch.arange(math.prod(space)).view(space)
    windows, places = (
        _windows(each, rank, kernel, stride, padding, dilation, fill).flatten(-rank)
        for each, fill in ((x, -math.inf), (numbers, 0))
    )
    value, winner = windows.max(-1)
    # Not a gather: a near-tie leaves the position in doubt, which matters only if it is used.
    return value, (places * (winner.unsqueeze(-1) == torch.arange(places.shape[-1]))).sum(-1)


def average_pool(
    rank: int,
    x: Tensor,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> Tensor:
    if ceil_mode:
        raise NoRule("pooling with ceil_mode")

    def windows(each: Tensor) -> Tensor:
        return _windows(each, rank, kernel, stride, padding, (1,), 0).flatten(-rank)

    terms = windows(x.float())
    count = terms.shape[-1] if count_padding else windows(torch.ones(x.shape[-rank:])).sum(-1)
    return (terms.sum(-1) / (divisor or count)).to(x.dtype)


for _rank in (2, 3):
    composite(f"max_pool{_rank}d_with_indices")(partial(max_pool, _rank))
    composite(f"avg_pool{_rank}d")(partial(average_pool, _rank))
