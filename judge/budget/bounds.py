"""Keeps indices inside their tensors where ties are flipped.

⌊x·n⌋ may be flipped to n where no program would round so. On a GPU an index out of bounds is no
exception: it ends all use of the card by this process.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def within_bounds(func: Any, args: Sequence[Any]) -> Sequence[Any]:
    """An operation's arguments, with its integer indices clamped."""
    named = dict(zip((argument.name for argument in func._schema.arguments), args, strict=False))
    table, index = next(iter(args), None), named.get("index", named.get("indices"))
    if not isinstance(table, Tensor) or not table.numel():
        return args
    if isinstance(index, list) and any(isinstance(each, Tensor) for each in index):
        named["indices"] = _each_dimension(table, index)
    elif isinstance(index, Tensor) and "dim" in named and "index" in named and table.ndim:
        named["index"] = index.clamp(max=table.shape[named["dim"]] - 1)
        if func.overloadpacket not in (torch.ops.aten.index_fill, torch.ops.aten.index_fill_):
            named["index"] = named["index"].clamp(min=0)
    elif isinstance(index, Tensor) and func.overloadpacket is torch.ops.aten.embedding:
        named["indices"] = index.clamp(0, len(table) - 1)
    elif isinstance(index, Tensor) and func.overloadpacket is torch.ops.aten.take:
        named["index"] = index.clamp(-table.numel(), table.numel() - 1)
    return tuple(named.values())


def _each_dimension(table: Tensor, indices: list[Tensor | None]) -> list[Tensor | None]:
    clamped: list[Tensor | None] = []
    dim = 0
    for index in indices:
        if index is None or index.dtype.itemsize == 1:
            clamped.append(index)
            dim += 1 if index is None else index.ndim  # A mask spans its own dimensions.
        else:
            clamped.append(index.clamp(-table.shape[dim], table.shape[dim] - 1))
            dim += 1
    return clamped
