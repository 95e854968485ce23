"""`interpolate`, one dimension after another: each output is a weighted sum of a few taps."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from judge.budget.errors import NoRule
from judge.budget.rules.table import composite
from judge.budget.rules.windows import Sizes

Taps = tuple[Tensor, Tensor | None]
"""For each output: the inputs that it reads, and their weights, unless it copies just one."""


def _nearest(offset: float, length: int, count: int, scale: float | None, *unused: Any) -> Taps:
    """torch defines these places by float32 arithmetic."""
    step = np.float32(1 / scale) if scale else np.float32(length) / np.float32(count)
    places = (np.arange(count, dtype=np.float32) + np.float32(offset)) * step
    return torch.tensor(places.astype(np.int64).clip(max=length - 1)).unsqueeze(-1), None


def _triangle(distance: Tensor) -> Tensor:
    return (1 - distance).clamp_min(0)


def _cubic(a: float, distance: Tensor) -> Tensor:
    """Keys's kernel, by Horner's rule as programs compute it."""
    near, far = distance.clamp_max(1), distance.clamp(1, 2)
    inner = ((a + 2) * near - (a + 3)) * near * near + 1
    return inner + (((far - 5) * far + 8) * far - 4) * a


@dataclass(frozen=True)
class Filter:
    weight: Callable[[Tensor], Tensor]
    radius: int
    antialias: bool = False

    def __call__(
        self, length: int, count: int, scale: float | None, corners: bool, dtype: torch.dtype
    ) -> Taps:
        """A rounded position may fall in the next interval, so the taps reach one further than the
        filter. There its weight is zero, with the position's error. In a narrow type, torch rounds
        the distances and the weights to it."""
        if not dtype.is_floating_point:
            raise NoRule(f"interpolation of {dtype}")
        if corners:
            step = (length - 1) / (count - 1) if count > 1 else 0.0
        else:
            step = 1 / scale if scale else length / count
        half = 0.5 if self.antialias or not corners else 0.0
        exact = (np.arange(count) + half) * step - half
        if (exact.astype(np.float32) == exact).all():
            position = torch.tensor(exact, dtype=torch.float32)
        else:
            position = (torch.arange(count) + half) * step - half
        width = max(step, 1) if self.antialias else 1
        reach = math.ceil(self.radius * width)
        places = torch.tensor(
            exact.round().astype(np.int64)[:, None] + np.arange(-reach, reach + 1)
        )
        distance = (position.unsqueeze(-1) - places).abs().to(dtype).float()
        weights = self.weight(distance if width == 1 else distance / width)
        if self.antialias:
            weights = weights.masked_fill((places < 0) | (places >= length), 0)
            weights = weights / weights.sum(-1, keepdim=True)
        return places.clamp(0, length - 1), weights.to(dtype)


def _each_taps(
    taps: Callable[..., Taps], space: Sizes, sizes: Sizes, dtype: torch.dtype, options: Any
) -> list[Taps]:
    """torch lists align_corners, if the mode has it, and then any scales."""
    corners, *scales = options if isinstance(taps, Filter) else (False, *options)
    scales += [None] * (len(sizes) - len(scales))
    # There some of torch's kernels go by the sizes, and others by the scale.
    shortcuts = (1,) if isinstance(taps, Filter) else (1, 2)
    for length, count, scale in zip(space, sizes, scales, strict=True):
        if scale and length > 1 and count / length in shortcuts and count / length != scale:
            raise NoRule(f"interpolate with scale_factor={scale:g}, from {length} to {count}")
    return [taps(*each, corners, dtype) for each in zip(space, sizes, scales, strict=True)]


def resample(taps: Callable[..., Taps], x: Tensor, sizes: Sizes, *options: Any) -> Tensor:
    y, each_taps = x, _each_taps(taps, x.shape[2:], sizes, x.dtype, options)
    for dim, (places, weights) in enumerate(each_taps, 2):
        terms = y.movedim(dim, -1)[..., places]
        y = (terms.squeeze(-1) if weights is None else (terms * weights).sum(-1)).movedim(-1, dim)
    return y


def resample_backward(
    taps: Callable[..., Taps], grad: Tensor, sizes: Sizes, shape: Sizes, *options: Any
) -> Tensor:
    y, each_taps = grad.float(), _each_taps(taps, shape[2:], sizes, grad.dtype, options)
    for dim, (places, weights) in enumerate(each_taps, 2):
        terms = y.movedim(dim, -1)
        terms = terms if weights is None else (terms.unsqueeze(-1) * weights).flatten(-2)
        total = torch.zeros(*terms.shape[:-1], shape[dim])
        y = total.index_add(-1, places.flatten(), terms).movedim(-1, dim)
    return y.to(grad.dtype)


_MODES: dict[str, Callable[..., Taps]] = {
    **{f"upsample_nearest{rank}d": partial(_nearest, 0) for rank in (1, 2, 3)},
    **{f"_upsample_nearest_exact{rank}d": partial(_nearest, 0.5) for rank in (1, 2, 3)},
    **{
        f"upsample_{name}": Filter(_triangle, 1)
        for name in ("linear1d", "bilinear2d", "trilinear3d")
    },
    "upsample_bicubic2d": Filter(partial(_cubic, -0.75), 2),
    "_upsample_bilinear2d_aa": Filter(_triangle, 1, antialias=True),
    "_upsample_bicubic2d_aa": Filter(partial(_cubic, -0.5), 2, antialias=True),
}
for _name, _taps in _MODES.items():
    composite(_name)(partial(resample, _taps))
    composite(f"{_name}_backward")(partial(resample_backward, _taps))
