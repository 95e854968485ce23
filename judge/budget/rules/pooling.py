"""Pooling: every window as a row, then a reduction. Gradients go back to each row's places."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from judge.budget.rules.table import composite
from judge.budget.rules.windows import Sizes, each_dimension, padded, windows

Rows = Callable[[Tensor, float], Tensor]
"""Turns (..., *space) into (..., *positions, terms), with a given number for what is outside."""


def _sliding(
    rank: int,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    dilation: Sizes = (1,),
    ceil_mode: bool = False,
) -> Callable[..., Tensor]:
    kernel, stride, padding, dilation = (
        each_dimension(rank, sizes) for sizes in (kernel, stride or kernel, padding, dilation)
    )

    def overhang(length: int, dim: int) -> int:
        """ceil_mode adds a window that passes the end, unless it would start in the padding."""
        room = length + 2 * padding[dim] - (kernel[dim] - 1) * dilation[dim] - 1
        missing = -room % stride[dim]
        return missing if ceil_mode and room + missing < length + padding[dim] else 0

    def rows(x: Tensor, fill: float, past_padding: float | None = None) -> Tensor:
        extra = [overhang(length, dim) for dim, length in enumerate(x.shape[-rank:])]
        if any(padding):
            x = padded(x, padding, padding, fill)
        if any(extra):
            x = padded(x, [0] * rank, extra, fill if past_padding is None else past_padding)
        return windows(x, kernel, stride, dilation).flatten(-rank)

    return rows


def _adaptive(sizes: Sizes) -> Rows:
    """Of m windows over n elements, window i runs from ⌊i·n/m⌋ to ⌈(i + 1)·n/m⌉."""
    rank = len(sizes)

    def rows(x: Tensor, fill: float) -> Tensor:
        for dim, count in enumerate(sizes, x.ndim - rank):
            length = x.shape[dim]
            if length % count == 0:
                x = x.unfold(dim, length // count, length // count)
                continue
            spans = [
                range(i * length // count, -(-(i + 1) * length // count)) for i in range(count)
            ]
            longest = max(map(len, spans))
            places = torch.tensor([[*span, *[length] * (longest - len(span))] for span in spans])
            x = padded(x.movedim(dim, -1), [0], [1], fill)[..., places].movedim(-2, dim)
        return x.flatten(-rank)

    return rows


def _places(rows: Rows, space: Sizes) -> Tensor:
    """Where each term comes from. What is outside has the place after the last."""
    return rows(torch.arange(math.prod(space)).view(space), math.prod(space))


def _largest(rank: int, x: Tensor, rows: Rows) -> tuple[Tensor, Tensor]:
    places = _places(rows, x.shape[-rank:])
    lowest = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min
    value, winner = rows(x, lowest).max(-1)
    # Not a gather: a near-tie leaves the position in doubt, which matters only if it is used.
    return value, (places * (winner.unsqueeze(-1) == torch.arange(places.shape[-1]))).sum(-1)


def max_pool(rank: int, x: Tensor, *window: Any) -> tuple[Tensor, Tensor]:
    return _largest(rank, x, _sliding(rank, *window))


def adaptive_max_pool(x: Tensor, sizes: Sizes) -> tuple[Tensor, Tensor]:
    return _largest(len(sizes), x, _adaptive(sizes))


def max_pool_backward(rank: int, grad: Tensor, x: Tensor, *window_and_places: Any) -> Tensor:
    places, total = window_and_places[-1].flatten(-rank), torch.zeros_like(x).flatten(-rank)
    return total.scatter_add(-1, places, grad.flatten(-rank)).view(x.shape)


def _averaging(
    space: Sizes,
    kernel: Sizes,
    stride: Sizes = (),
    padding: Sizes = (0,),
    ceil_mode: bool = False,
    count_padding: bool = True,
    divisor: int | None = None,
) -> tuple[Rows, Tensor | int]:
    rows = _sliding(len(space), kernel, stride, padding, (1,), ceil_mode)
    return rows, divisor or rows(torch.ones(space, dtype=torch.int32), count_padding, 0).sum(-1)


def _adaptive_averaging(space: Sizes, sizes: Sizes) -> tuple[Rows, Tensor | int]:
    rows = _adaptive(sizes)
    return rows, rows(torch.ones(space, dtype=torch.int32), 0).sum(-1)


def average(plan: Callable[..., Any], rank: int, x: Tensor, *window: Any) -> Tensor:
    rows, count = plan(x.shape[-rank:], *window)
    return (rows(x.float(), 0).sum(-1) / count).to(x.dtype)


def average_backward(
    plan: Callable[..., Any], rank: int, grad: Tensor, x: Tensor, *window: Any
) -> Tensor:
    """An adaptive pool's gradient is not given the sizes, which are those of `grad`."""
    space = x.shape[-rank:]
    rows, count = plan(space, *(window or [grad.shape[-rank:]]))
    places = _places(rows, space)
    shares = (grad.float() / count).unsqueeze(-1).expand(*grad.shape, places.shape[-1])
    total = torch.zeros(*x.shape[:-rank], math.prod(space) + 1)
    total = total.index_add(-1, places.flatten(), shares.flatten(-rank - 1))
    return total[..., :-1].reshape(x.shape).to(x.dtype)


for _rank in (2, 3):
    composite(f"max_pool{_rank}d_with_indices")(partial(max_pool, _rank))
    composite(f"adaptive_max_pool{_rank}d")(adaptive_max_pool)
    composite(f"max_pool{_rank}d_with_indices_backward", f"adaptive_max_pool{_rank}d_backward")(
        partial(max_pool_backward, _rank)
    )
    for _name, _plan in (("avg_pool", _averaging), ("_adaptive_avg_pool", _adaptive_averaging)):
        composite(f"{_name}{_rank}d")(partial(average, _plan, _rank))
        composite(f"{_name}{_rank}d_backward")(partial(average_backward, _plan, _rank))
