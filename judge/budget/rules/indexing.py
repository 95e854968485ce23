"""Operations that only move elements: each takes its variance along."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import torch
from torch import Tensor

from judge.budget.boxes import Box, broadcast
from judge.budget.estimate import Estimate
from judge.budget.operand import Memo, Operand, decided
from judge.budget.rules.table import composite, rule
from judge.budget.step import Step


def move(data: Sequence[int], step: Step, *args: Any, **kwargs: Any) -> Operand:
    """Runs torch's operation on the values, then on the variances.

    `data` gives the arguments that are moved. Any other tensor is an index.
    """
    moved: list[Operand] = []
    exact = True

    def both(arg: Any, is_data: bool) -> tuple[Any, Any]:
        nonlocal exact
        if isinstance(arg, list):
            pairs = [both(item, is_data) for item in arg]
            return [pair[0] for pair in pairs], [pair[1] for pair in pairs]
        if not isinstance(arg, Operand):
            return arg, 0 if is_data else arg
        part = step.read_all(arg)
        if not is_data:
            return (decided(part, "an index"),) * 2
        moved.append(arg)
        exact &= part.exact
        return part.value, part.dense_total()

    values, variances = zip(*(both(arg, i in data) for i, arg in enumerate(args)), strict=True)
    value = step.native(*values, **kwargs)
    estimate = Estimate(value, None if exact else step.native(*variances, **kwargs))
    dtype = reduce(torch.promote_types, (operand.dtype for operand in moved))
    constants = [args[i] for i in data if i < len(args) and isinstance(args[i], float)]
    whole = all(o.history.whole for o in moved) and all(map(float.is_integer, constants))
    return step.result(estimate, dtype, moved, whole_numbers=whole)


rule(
    "cat",
    "stack",
    "flip",
    "roll",
    "repeat",
    "gather",
    "index_select",
    "masked_select",
    "take",
    "embedding",
    "diag_embed",
    "im2col",
    "pixel_shuffle",
    *(f"{kind}_pad{n}d" for kind in ("reflection", "replication") for n in (1, 2, 3)),
)(partial(move, [0]))
rule("constant_pad_nd", "masked_scatter")(partial(move, [0, 2]))
rule("index_copy", "index_fill")(partial(move, [0, 3]))


@rule("index")
def index(step: Step, x: Operand, indices: list[Operand | None]) -> Operand:
    """Integer indices in adjacent dimensions are looked up a box at a time, as a bias by distance
    needs. Masks decide the result's shape, so they are read whole."""
    dims = [dim for dim, each in enumerate(indices) if each is not None]
    given = [each for each in indices if each is not None]
    first, after = dims[0], dims[-1] + 1
    if after - first != len(dims) or any(each.dtype.itemsize == 1 for each in given):
        return move([0], step, x, indices)
    middle = broadcast(each.shape for each in given)
    shape = (*x.shape[:first], *middle, *x.shape[after:])

    def compute(box: Box, memo: Memo) -> Estimate:
        rest = first + len(middle)
        table = x.read((*box[:first], *map(range, x.shape[first:after]), *box[rest:]), memo)
        parts = [each.expand(middle).read(box[first:rest], memo) for each in given]
        where: Any = (*[slice(None)] * first, *(decided(part, "an index") for part in parts))
        return Estimate(table.value, table.total()).map(lambda tensor: tensor[where])

    return step.produce(shape, x.dtype, compute, [x, *given], whole_numbers=x.history.whole)


@composite("index_select")
def select_rows(x: Tensor, dim: int, indices: Tensor) -> Any:
    if not x.ndim:
        return NotImplemented
    return torch.ops.aten.index(x, [*[None] * (dim % x.ndim), indices.reshape(-1)])


@composite("nonzero")
def nonzero(x: Tensor) -> Any:
    return (x != 0).nonzero() if x.is_floating_point() else NotImplemented
