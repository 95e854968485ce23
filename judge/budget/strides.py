"""The order in which torch lays out each result's dimensions in memory.

It decides whether `reshape` and `contiguous` copy, and what `as_strided` sees. Elementwise
operations have torch's own order. A library's kernel picks one by device and size, so for those
this is the usual one.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from judge.budget.boxes import Shape
from judge.budget.layout import Layout, Order

LIKE_THEIR_OPERAND = (
    "clone",
    "_to_copy",
    "fill",
    "flip",
    "sort",
    "index_put",
    "index_fill",
    "ldexp",
)
"""With every `*_like` and `*_scatter`, these keep the order of their first operand."""

POINTWISE = ("complex", "rsub", "polar", "floor_divide", "hardswish", "_prelu_kernel")
"""Elementwise operations that torch does not tag as such."""

LAYERS = ("convolution", "_pool", "batch_norm", "group_norm", "upsample_", "_pad")
"""`cat`, and operations with one of these in their name, keep channels last."""


def result_order(func: Any, name: str, args: Any, kwargs: Mapping[str, Any], shape: Shape) -> Order:
    plain, channels_last = tuple(range(len(shape))), (0, *range(2, len(shape)), 1)
    asked = kwargs.get("memory_format") or torch.preserve_format
    if asked != torch.preserve_format:
        return plain if asked == torch.contiguous_format else channels_last
    if name.endswith("empty_strided"):
        return Layout(shape, tuple(args[-1])).order()
    tensors = [arg for arg in (args[0] if name == "cat" else args) if isinstance(arg, Tensor)]
    if len(shape) < 2 or all(tensor.is_contiguous() for tensor in tensors):
        return plain
    if name in LIKE_THEIR_OPERAND or name.endswith(("_like", "_scatter")):
        return _following(tensors[:1], shape)
    if name == "view_as_real":
        return (*_following(tensors, shape[:-1]), len(shape) - 1)
    if name in POINTWISE or (torch.Tag.pointwise in func.tags and name != "masked_fill"):
        return _following(tensors[::-1] if name == "rsub" else tensors, shape)
    is_layer = name == "cat" or any(part in name for part in LAYERS)
    if is_layer and len(shape) in (4, 5) and tensors[0].ndim == len(shape):
        first = Layout.of(tensors[0])
        if not first.is_contiguous() and first.permute(channels_last).is_contiguous():
            return channels_last
    return plain


def _following(tensors: Sequence[Tensor], shape: Shape) -> Order:
    """As torch's TensorIterator: of two dimensions, the first operand that orders them decides."""
    strides = [Layout.of(tensor).expand(shape).strides for tensor in tensors]

    def is_outside(a: int, b: int) -> bool | None:
        return next((s[a] > s[b] for s in strides if s[a] and s[b] and s[a] != s[b]), None)

    inner_first = list(reversed(range(len(shape))))
    for start in range(1, len(shape)):
        moving = start
        for other in reversed(range(start)):
            outside = is_outside(inner_first[other], inner_first[moving])
            if outside is False:
                break
            if outside:
                inner_first[other], inner_first[moving] = inner_first[moving], inner_first[other]
                moving = other
    return tuple(reversed(inner_first))
