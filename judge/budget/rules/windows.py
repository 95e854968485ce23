"""Windows that slide over a tensor, as views of it once it is padded."""

from collections.abc import Sequence

import torch
from torch import Tensor

Sizes = Sequence[int]


def each_dimension(rank: int, sizes: Sizes) -> list[int]:
    """One number serves every dimension."""
    return [*sizes] * (rank // len(sizes))


def padded(x: Tensor, before: Sizes, after: Sizes, fill: float = 0) -> Tensor:
    """Pads the last dimensions, which are listed in their own order."""
    sides = [side for pair in zip(before[::-1], after[::-1], strict=True) for side in pair]
    return torch.constant_pad_nd(x, sides, fill)


def windows(x: Tensor, kernel: Sizes, stride: Sizes, dilation: Sizes) -> Tensor:
    """(..., *space) becomes (..., *positions, *kernel)."""
    first = x.ndim - len(kernel)
    for dim, (size, step, gap) in enumerate(zip(kernel, stride, dilation, strict=True), first):
        x = x.unfold(dim, (size - 1) * gap + 1, step)[..., ::gap]
    return x
